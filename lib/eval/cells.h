// Elements as cells of whole bytes, which can be copied without knowing their type.

#ifndef GRAFT_LIB_EVAL_CELLS_H_
#define GRAFT_LIB_EVAL_CELLS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft::eval {

// Where the elements of a block lie in a flat array. Both members count elements.
struct Layout {
  Dims strides;
  int64_t offset = 0;

  static Layout RowMajor(const Shape& shape);
};

// An element narrower than a byte takes a byte, and a string is a view of its characters. So the
// tensor that cells came from must outlive them and their copies.
class Cells {
 public:
  static absl::StatusOr<Cells> Of(const Tensor& x);
  // Room for a tensor of `type`, filled with zero bits or empty strings.
  static absl::StatusOr<Cells> For(const Type& type);

  // These write to cells made by `For`, and check no bounds.
  void CopyRun(int64_t to, const Cells& source, int64_t from, int64_t length);
  void CopyBlock(const Layout& to, const Cells& source, const Layout& from, const Dims& extent);
  absl::StatusOr<Tensor> Finish() &&;

 private:
  explicit Cells(const Type& type);
  const std::byte* data() const { return borrowed_ != nullptr ? borrowed_ : bytes_.data(); }

  Type type_;
  int64_t width_;
  std::vector<std::byte> bytes_;
  const std::byte* borrowed_ = nullptr;
};

// The block of `x` with the given extent and layout, as a tensor of `type`.
absl::StatusOr<Tensor> Extract(const Tensor& x, const Layout& from, const Dims& extent,
                               const Type& type);

}  // namespace graft::eval
#pragma GCC visibility pop

#endif  // GRAFT_LIB_EVAL_CELLS_H_
