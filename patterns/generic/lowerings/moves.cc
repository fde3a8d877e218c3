// Operators that move data, as slices, concatenations and reshapes.

#include <algorithm>
#include <vector>

#include "generic/lowerings/lowerings.h"

namespace graft::patterns {
namespace {

// split(x) -> slice(x), slice(x), ...
Rule SplitAsSlices() {
  auto op = is_a<Split>();
  return Rule("SplitAsSlices", op, [=](const Match& match, Edit& edit) -> Outcome {
    const auto [x, axis, unstacks] = match[op];
    Values parts;
    int64_t begin = 0;
    for (const Value old : match.root().results()) {
      const int64_t size = unstacks ? 1 : old.shape()[axis];
      if (size < 1 || begin + size > x.shape()[axis]) return Decline("a part is empty or dynamic");
      const Value part = SlicedAlong(edit, x, axis, begin, size);
      parts.push_back(unstacks ? ReshapedOrFolded(edit, part, old.shape()) : part);
      if (JoinsInterface(old, parts.back())) return Decline("an output would be the input");
      begin += size;
    }
    return edit.Replace(match.root(), parts);
  });
}

// stack(a, b) -> concat(reshape(a), reshape(b))
Rule StackAsConcat() {
  auto op = is_a<Concat>();
  return Rule("StackAsConcat", op, [=](const Match& match, Edit& edit) -> Outcome {
    auto [parts, axis, stacks] = match[op];
    if (!stacks) return Decline("it adds no axis");
    for (Value& part : parts) {
      Dims dims = part.shape().dims();
      dims.insert(dims.begin() + axis, 1);
      part = ReshapedOrFolded(edit, part, dims);
    }
    return Forward(edit, match.root(),
                   parts.size() == 1 ? parts[0] : Build(edit, Concat{parts, axis}));
  });
}

// concat(a, b, c, d) -> concat(concat(a, b), concat(c, d))
Rule HalveConcat() {
  auto op = is_a<Concat>();
  return Rule("HalveConcat", op, [=](const Match& match, Edit& edit) -> Outcome {
    const Concat whole = match[op];
    if (whole.stacks || whole.inputs.size() < 3) return Decline("it is no wide concatenation");
    const auto join = [&](const Values& parts) {
      return parts.size() == 1 ? parts[0] : Build(edit, Concat{parts, whole.axis});
    };
    const auto* middle = whole.inputs.begin() + (whole.inputs.size() / 2);
    const Value first = join({whole.inputs.begin(), middle});
    return Forward(edit, match.root(), join({first, join({middle, whole.inputs.end()})}));
  });
}

// tile(x) -> concat(x, x, ...), along each axis in turn
Rule TileAsConcat() {
  auto op = is_a<Tile>();
  return Rule("TileAsConcat", op, [=](const Match& match, Edit& edit) -> Outcome {
    const auto [x, repeats] = match[op];
    const auto is_sane = [](int64_t count) { return count >= 1 && count <= kMostPieces; };
    if (!std::ranges::all_of(repeats, is_sane)) return Decline("it repeats too often, or never");
    Dims dims = x.shape().dims();
    dims.insert(dims.begin(), repeats.size() - dims.size(), 1);
    Value y = x.shape() == Shape(dims) ? x : Reshaped(edit, x, dims);
    for (int64_t axis = std::ssize(repeats); axis-- > 0;) {
      if (repeats[axis] > 1) y = Build(edit, Concat{Values(repeats[axis], y), axis});
    }
    return Forward(edit, match.root(), y);
  });
}

// squeeze(x) -> reshape(x), and likewise for the other spellings
Rule RespellReshape() {
  auto op = is_a<Reshape>();
  return Rule("RespellReshape", op, [=](const Match& match, Edit& edit) {
    return Forward(edit, match.root(), Build(edit, match[op]));
  });
}

// slice(x) -> reshape(slice(x)), in the dialect's plainest spelling and without dropping axes
Rule RespellSlice() {
  auto op = is_a<Slice>();
  return Rule("RespellSlice", op, [=](const Match& match, Edit& edit) {
    Slice plain = {match[op].input, match[op].ranges};
    const bool drops = std::ranges::any_of(plain.ranges, &Range::dropped);
    for (Range& range : plain.ranges) range.dropped = false;
    const Value y = Build(edit, plain);
    return Forward(edit, match.root(), drops ? Reshaped(edit, y, match.root().type().shape()) : y);
  });
}

}  // namespace

std::vector<Rule> MoveLowerings() {
  return {SplitAsSlices(), StackAsConcat(),  HalveConcat(),
          TileAsConcat(),  RespellReshape(), RespellSlice()};
}

}  // namespace graft::patterns
