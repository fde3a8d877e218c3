#include "lib/tflite/sparse.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "graft/ir/status.h"
#include "lib/support/strings.h"
#include "lib/tflite/keys.h"

namespace graft::tflite {
namespace {

constexpr int64_t kMaxDenseBytes = int64_t{1} << 30;

absl::Status Malformed() { return Invalid("the sparsity parameters do not fit the tensor"); }

// One level of the traversal: a dimension in units of blocks, or one within a block.
struct Level {
  int64_t size = 0;
  int64_t stride = 0;  // In elements of the dense tensor.
};

// Indexed as `traversal_order` is: the tensor's dimensions, then those of a block.
absl::StatusOr<std::vector<Level>> LevelsOf(const Shape& shape, std::span<const int64_t> order,
                                            std::span<const int64_t> block_map,
                                            const std::vector<Attr>& metadata) {
  std::vector<int64_t> all(shape.rank() + block_map.size());
  std::iota(all.begin(), all.end(), 0);
  if (metadata.size() != all.size() || !std::ranges::is_permutation(order, all)) return Malformed();
  std::vector<Level> levels(shape.rank());
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; stride *= shape[axis--]) {
    levels[axis] = {shape[axis], stride};
  }
  for (const int64_t axis : block_map) {
    const int64_t size =
        metadata[std::ranges::find(order, std::ssize(levels)) - order.begin()].as_int();
    if (axis < 0 || axis >= shape.rank() || size <= 0 || levels[axis].size % size != 0) {
      return Malformed();
    }
    const Level whole = levels[axis];
    levels[axis] = {whole.size / size, whole.stride * size};
    levels.push_back({size, whole.stride});
  }
  return levels;
}

// From the dense positions of the entries of one level to those of the next.
absl::StatusOr<std::vector<uint32_t>> Descend(const std::vector<uint32_t>& parents,
                                              const Level& level, const Attr& metadata) {
  std::vector<uint32_t> children;
  if (metadata.kind() == Attr::Kind::kInt) {
    if (metadata.as_int() != level.size) return Malformed();
    for (const uint32_t parent : parents) {
      for (int64_t i = 0; i < level.size; ++i) children.push_back(parent + (i * level.stride));
    }
    return children;
  }
  const std::vector<Attr> arrays = metadata.as_list();
  if (arrays.size() != 2) return Malformed();
  const auto segments = arrays[0].as_tensor().ToInts();
  const auto indices = arrays[1].as_tensor().ToInts();
  if (!segments || !indices || segments->size() <= parents.size() || segments->front() != 0) {
    return Malformed();
  }
  for (size_t p = 0; p < parents.size(); ++p) {
    const int64_t begin = (*segments)[p];
    const int64_t end = (*segments)[p + 1];
    if (end < begin || end - begin > level.size || end > std::ssize(*indices)) return Malformed();
    for (int64_t i = begin; i < end; ++i) {
      if ((*indices)[i] < 0 || (*indices)[i] >= level.size) return Malformed();
      children.push_back(parents[p] + ((*indices)[i] * level.stride));
    }
  }
  return children;
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> Densify(const OpCall& call) {
  if (call.results.size() != 1 || call.value(0) == nullptr) return Malformed();
  const Type& type = call.results[0];
  const size_t width = BitWidth(type.dtype()) / 8;
  if (width == 0 || type.byte_size() <= 0 || type.byte_size() > kMaxDenseBytes) {
    return Unimplemented("a sparse ", ToString(type), " cannot be made dense");
  }
  const std::span<const int64_t> order = call.attr(key::kTraversalOrder).as_ints();
  const std::vector<Attr> metadata = call.attr(key::kDimMetadata).as_list();
  GRAFT_ASSIGN_OR_RETURN(
      const std::vector<Level> levels,
      LevelsOf(type.shape(), order, call.attr(key::kBlockMap).as_ints(), metadata));
  std::vector<uint32_t> positions = {0};
  for (size_t i = 0; i < order.size(); ++i) {
    GRAFT_ASSIGN_OR_RETURN(positions, Descend(positions, levels[order[i]], metadata[i]));
  }
  const std::span<const std::byte> stored = call.value(0)->bytes();
  if (stored.size() < positions.size() * width) return Malformed();
  std::vector<std::byte> dense(type.byte_size());
  for (size_t i = 0; i < positions.size(); ++i) {
    std::memcpy(&dense[positions[i] * width], &stored[i * width], width);
  }
  return std::vector{Tensor::Adopt(type, std::move(dense))};
}

}  // namespace graft::tflite
