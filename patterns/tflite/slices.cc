// Gathers and splits for which TFLite has a simpler operator.

#include <vector>

#include "tflite/families.h"

namespace graft::patterns::tfl {
namespace {

// Whether a GATHER repeats each position 2, 4 or 8 times. For these factors and sizes, the float
// and fixed-point arithmetic of RESIZE_NEAREST_NEIGHBOR finds the same positions.
bool Upsamples(const Gather& gather) {
  const auto& [x, axis, indices, arrangement, depth] = gather;
  const int64_t size = std::ssize(indices), extent = x.shape()[axis];
  const int64_t factor = size / extent;
  if ((factor != 2 && factor != 4 && factor != 8) || size != factor * extent) return false;
  for (int64_t i = 0; i < size; ++i) {
    if (indices[i] != i / factor) return false;
  }
  return size <= 4096 && (axis == 1 || axis == 2);
}

// x[:, [0, 0, 1, 1, ...]][:, :, [0, 0, 1, 1, ...]] -> resize_nearest_neighbor(x)
Rule RecognizeUpsampling() {
  auto x = wildcard().has_rank(4).has_dtype({DType::kFloat32, DType::kInt8, DType::kUInt8});
  auto inner = selection(x), outer = selection(inner);
  return Rule("RecognizeUpsampling", outer, [=](const Match& match, Edit& edit) -> Outcome {
    const Gather a = match[inner], b = match[outer];
    if (!Upsamples(a) || !Upsamples(b)) return Decline("it is no upsampling");
    if (a.axis == b.axis) return Decline("both run along one axis");
    Dims size(2);
    size[a.axis - 1] = std::ssize(a.indices);
    size[b.axis - 1] = std::ssize(b.indices);
    return ReplaceByOp(edit, match.root(), "tfl.resize_nearest_neighbor",
                       {match[x], Int32s(edit, size)});
  });
}

// split_v(x, [n, n, ...]) -> split(x)
Rule SplitVToSplit() {
  auto x = wildcard().has_dtype({DType::kFloat32, DType::kInt8, DType::kUInt8, DType::kInt16});
  auto sizes = is_constant(), axis = is_constant();
  return Rule("SplitVToSplit", is_op("tfl.split_v")(x, sizes, axis),
              [=](const Match& match, Edit& edit) -> Outcome {
                if (SplatOf(match[sizes]).value_or(0) < 1) return Decline("the parts differ");
                std::vector<Type> types;
                for (const Value part : match.root().results()) types.push_back(part.type());
                return edit.Replace(match.root(), edit.Op("tfl.split", {match[axis], match[x]},
                                                          {{"num_splits", types.size()}}, types));
              });
}

}  // namespace

Stage SliceStage() { return ForTflite({RecognizeUpsampling(), SplitVToSplit()}); }

}  // namespace graft::patterns::tfl
