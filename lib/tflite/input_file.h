// A .tflite file whose flatbuffer is safe to walk, and holds nothing that the schema lacks.

#ifndef GRAFT_LIB_TFLITE_INPUT_FILE_H_
#define GRAFT_LIB_TFLITE_INPUT_FILE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/tensor.h"
#include "lib/tflite/wire.h"

namespace graft::tflite {

class InputFile {
 public:
  static absl::StatusOr<InputFile> Open(std::span<const std::byte> bytes,
                                        std::shared_ptr<const void> owner);

  const schema::Model& model() const { return *schema::GetModel(bytes_.data()); }
  bool has_data_outside() const { return has_data_outside_; }
  // What follows the last byte that the model refers to, and where it starts.
  std::span<const std::byte> tail() const { return bytes_.subspan(extent_); }
  size_t tail_offset() const { return extent_; }

  // A buffer's bytes as a u8 tensor. Nothing if it has no data, which is not the same as no bytes.
  absl::StatusOr<std::optional<Tensor>> Buffer(uint32_t index) const;
  absl::StatusOr<size_t> BufferSize(uint32_t index) const;
  // The first `size` bytes of a buffer that has as many, as a tensor of `type`.
  Tensor View(uint32_t index, size_t size, const Type& type);
  // Whether several tensors name the buffer.
  bool is_shared(uint32_t index) const { return buffers_[index].tensors > 1; }
  // Bytes that are stored after the flatbuffer.
  absl::StatusOr<std::span<const std::byte>> Outside(uint64_t offset, uint64_t size);

  // Counts bytes that reading will copy. A file can point at one large string or vector from many
  // places, and so demand memory out of all proportion to its size.
  absl::Status Spend(size_t bytes);

 private:
  struct Data {
    std::optional<std::span<const std::byte>> bytes;
    std::shared_ptr<const void> aligned_copy;
    int tensors = 0;
  };

  absl::Status CheckTables();
  absl::Status FindBuffers();
  void Reach(const void* start, size_t size);

  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
  std::vector<Data> buffers_;
  size_t extent_ = 0;
  size_t spent_ = 0;
  bool has_data_outside_ = false;
};

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_INPUT_FILE_H_
