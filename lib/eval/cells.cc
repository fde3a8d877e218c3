#include "lib/eval/cells.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <span>
#include <string_view>
#include <utility>

#include "graft/ir/status.h"
#include "lib/eval/numbers.h"
#include "lib/support/strings.h"

namespace graft::eval {
namespace {

bool IsPacked(DType dtype) { return BitWidth(dtype) % 8 != 0; }

absl::Status CheckMovable(DType dtype) {
  if (BitWidth(dtype) != 0 || dtype == DType::kString) return absl::OkStatus();
  return Unimplemented("elements of type ", DTypeName(dtype), " cannot be copied");
}

// Inlined, so that a constant `width` turns each copy into one move.
[[gnu::always_inline]] inline void CopyLine(std::byte* to, int64_t to_step, const std::byte* from,
                                            int64_t from_step, int64_t count, int64_t width) {
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(to + (i * to_step), from + (i * from_step), width);
  }
}

}  // namespace

Layout Layout::RowMajor(const Shape& shape) {
  Dims strides(shape.rank(), 1);
  for (int axis = shape.rank() - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return {.strides = std::move(strides)};
}

Cells::Cells(const Type& type)
    : type_(type),
      width_(type.dtype() == DType::kString ? sizeof(std::string_view)
                                            : std::max(BitWidth(type.dtype()) / 8, 1)) {}

absl::StatusOr<Cells> Cells::Of(const Tensor& x) {
  GRAFT_RETURN_IF_ERROR(CheckData(x));
  GRAFT_RETURN_IF_ERROR(CheckMovable(x.dtype()));
  Cells cells(x.type());
  if (const auto strings = x.ToStrings()) {
    const auto bytes = std::as_bytes(std::span(*strings));
    cells.bytes_.assign(bytes.begin(), bytes.end());
  } else if (IsPacked(x.dtype())) {
    for (const int64_t element : Ints(x)) cells.bytes_.push_back(static_cast<std::byte>(element));
  } else {
    cells.borrowed_ = x.bytes().data();
  }
  return cells;
}

absl::StatusOr<Cells> Cells::For(const Type& type) {
  GRAFT_RETURN_IF_ERROR(CheckShape(type.shape()));
  GRAFT_RETURN_IF_ERROR(CheckMovable(type.dtype()));
  Cells cells(type);
  cells.bytes_.resize(type.shape().num_elements() * cells.width_);
  return cells;
}

void Cells::CopyRun(int64_t to, const Cells& source, int64_t from, int64_t length) {
  if (length == 0) return;
  std::memcpy(&bytes_[to * width_], source.data() + (from * width_), length * width_);
}

void Cells::CopyBlock(const Layout& to, const Cells& source, const Layout& from,
                      const Dims& extent) {
  if (std::ranges::count(extent, 0) != 0) return;
  // Trailing axes that are contiguous on both sides are copied as one run.
  int rank = static_cast<int>(extent.size());
  int64_t run = 1;
  while (rank > 0 && (extent[rank - 1] == 1 ||
                      (to.strides[rank - 1] == run && from.strides[rank - 1] == run))) {
    run *= extent[--rank];
  }
  if (rank == 0) {
    CopyRun(to.offset, source, from.offset, run);
    return;
  }
  const int line = rank - 1;
  const int64_t to_step = to.strides[line] * width_;
  const int64_t from_step = from.strides[line] * width_;
  Dims index(line, 0);
  int64_t to_at = to.offset;
  int64_t from_at = from.offset;
  for (int axis = 0; axis >= 0;) {
    std::byte* out = &bytes_[to_at * width_];
    const std::byte* in = source.data() + (from_at * width_);
    if (run * width_ == 1) {
      CopyLine(out, to_step, in, from_step, extent[line], 1);
    } else if (run * width_ == 4) {
      CopyLine(out, to_step, in, from_step, extent[line], 4);
    } else {
      CopyLine(out, to_step, in, from_step, extent[line], run * width_);
    }
    for (axis = line - 1; axis >= 0; --axis) {
      const int64_t moved = index[axis] + 1 < extent[axis] ? 1 : -index[axis];
      index[axis] += moved;
      to_at += moved * to.strides[axis];
      from_at += moved * from.strides[axis];
      if (moved == 1) break;
    }
  }
}

absl::StatusOr<Tensor> Cells::Finish() && {
  if (IsPacked(type_.dtype())) {
    std::vector<int64_t> ints(bytes_.size());
    std::ranges::transform(bytes_, ints.begin(), std::to_integer<int64_t>);
    return StoreInts(type_, ints);
  }
  if (type_.dtype() != DType::kString) return Tensor::Adopt(type_, std::move(bytes_));
  std::vector<std::string_view> strings(bytes_.size() / width_);
  std::ranges::copy(bytes_, std::as_writable_bytes(std::span(strings)).begin());
  size_t size = (strings.size() + 2) * sizeof(int32_t);
  for (const std::string_view text : strings) size += text.size();
  if (size > std::numeric_limits<int32_t>::max()) {
    return absl::ResourceExhaustedError("the strings do not fit in one tensor");
  }
  return Tensor::FromStrings(type_.shape(), strings);
}

absl::StatusOr<Tensor> Extract(const Tensor& x, const Layout& from, const Dims& extent,
                               const Type& type) {
  GRAFT_ASSIGN_OR_RETURN(const Cells source, Cells::Of(x));
  GRAFT_ASSIGN_OR_RETURN(Cells result, Cells::For(type));
  result.CopyBlock(Layout::RowMajor(extent), source, from, extent);
  return std::move(result).Finish();
}

}  // namespace graft::eval
