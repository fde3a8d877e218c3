// A .tflite file in the making: a small flatbuffer, and the blocks of data that follow it.
//
// Blocks are never copied into the flatbuffer's builder. A flatbuffer's offsets point forward, so a
// vector may as well lie after what the builder made, and be written straight from where it is.

#ifndef GRAFT_LIB_TFLITE_OUTPUT_FILE_H_
#define GRAFT_LIB_TFLITE_OUTPUT_FILE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "graft/ir/tensor.h"
#include "graft/tflite/tflite.h"
#include "lib/tflite/wire.h"

namespace graft::tflite {

class OutputFile {
 public:
  // With `weights_outside`, the file gives their place by an offset from its start, which lets it
  // grow beyond 2 GB.
  OutputFile(bool weights_outside, bool shares_vectors, size_t num_values)
      : weights_outside_(weights_outside),
        shares_vectors_(shares_vectors),
        builder_((num_values + 4) * kBytesPerValue) {}

  flatbuffers::FlatBufferBuilder& builder() { return builder_; }
  bool weights_outside() const { return weights_outside_; }
  bool shares_vectors() const { return shares_vectors_; }
  // The vector that `create` makes of `numbers`, or an equal one from before if those are shared.
  template <typename Numbers, typename Create>
  auto Vector(char kind, const Numbers& numbers, Create create) -> decltype(create()) {
    if (!shares_vectors_) return create();
    std::string key(reinterpret_cast<const char*>(numbers.data()), std::span(numbers).size_bytes());
    flatbuffers::uoffset_t& offset = vectors_[key += kind];
    if (offset == 0) offset = create().o;
    return offset;
  }
  // Fails before the builder can reach its own limit, at which it would abort.
  absl::Status CheckRoom(size_t bytes) const;

  // These give a buffer's index. Constants that view the same memory share a buffer, and so do
  // equal ones with the same `group`, unless that is 0.
  uint32_t AddSharedWeights(const Tensor& data, int64_t group);
  uint32_t AddOwnWeights(const Tensor& data);
  uint32_t AddMetadata(const Tensor& data);

  // Adds an operator's custom options to the table being built. They must outlive this object.
  void AddCustomOptions(std::span<const std::byte> options);

  flatbuffers::Offset<flatbuffers::Vector<flatbuffers::Offset<schema::Buffer>>> CreateBuffers();
  // False if the flatbuffer with its vectors would be too large.
  bool Finish(flatbuffers::Offset<schema::Model> model);

  // After `Finish`.
  uint64_t size() const { return size_; }
  absl::Status WriteTo(const Sink& sink) const;

 private:
  // A generous guess spares the builder its copies, and pages that it leaves alone cost nothing.
  static constexpr size_t kBytesPerValue = 384;

  struct Buffer {
    Tensor data;
    bool is_outside = false;
  };
  struct Block {
    std::span<const std::byte> bytes;
    bool is_outside = false;
    // Where the field that refers to the block is, counted from the flatbuffer's end.
    size_t field = 0;
    uint64_t position = 0;
    bool is_options = false;
  };

  uint32_t AddBuffer(const Tensor& data, bool is_outside);
  void AddBlock(std::span<const std::byte> bytes, bool is_outside, flatbuffers::voffset_t vector,
                flatbuffers::voffset_t offset, flatbuffers::voffset_t size);

  bool weights_outside_;
  bool shares_vectors_;
  absl::flat_hash_map<std::string, flatbuffers::uoffset_t> vectors_;
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Buffer> buffers_;  // From index 1.
  absl::flat_hash_map<const void*, uint32_t> weights_by_address_;
  absl::flat_hash_map<int64_t, uint32_t> weights_by_group_;
  absl::flat_hash_map<std::pair<const void*, size_t>, uint32_t> metadata_by_address_;
  std::vector<Block> blocks_;
  uint64_t size_ = 0;
};

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_OUTPUT_FILE_H_
