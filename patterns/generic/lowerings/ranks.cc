// f(x) -> reshape(f(reshape(x))), where neighbouring axes that f treats alike become one.

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "generic/lowerings/lowerings.h"

namespace graft::patterns {
namespace {

// Runs of axes that become one.
class Squeeze {
 public:
  // `joins(a, b)` says whether axis b can go with the earlier a, if only `idle` ones lie between.
  Squeeze(int rank, const std::function<bool(int)>& idle,
          const std::function<bool(int, int)>& joins)
      : runs_of_axes_(rank, kDropped) {
    for (int axis = 0, previous = kDropped; axis < rank; ++axis) {
      if (idle(axis)) continue;
      if (previous == kDropped || !joins(previous, axis)) first_axes_.push_back(axis);
      runs_of_axes_[axis] = std::ssize(first_axes_) - 1;
      previous = axis;
    }
  }

  bool lowers_rank() const {
    return !first_axes_.empty() && first_axes_.size() < runs_of_axes_.size();
  }
  // The first axis of each run.
  const Dims& first_axes() const { return first_axes_; }
  int64_t RunOf(int64_t axis) const { return runs_of_axes_[axis]; }

  // `x` may lack leading axes.
  Value Apply(Edit& edit, Value x) const {
    Dims dims(first_axes_.size(), 1);
    for (int64_t back = 1; back <= x.rank(); ++back) {
      const int64_t run = runs_of_axes_[runs_of_axes_.size() - back];
      if (run != kDropped) dims[run] *= x.shape()[-back];
    }
    return ReshapedOrFolded(edit, x, dims);
  }

  static constexpr int kDropped = -1;

 private:
  Dims runs_of_axes_;
  Dims first_axes_;
};

// For an operator that does something along some axes, and leaves the others alone.
Squeeze Around(const Shape& shape, const std::function<bool(int)>& acts) {
  return {shape.rank(), [&](int axis) { return shape[axis] == 1 && !acts(axis); },
          [&](int a, int b) { return !acts(a) && !acts(b); }};
}

bool IsSqueezable(Node node) {
  const auto is_plain = [](Value x) { return x.shape().num_elements() > 0 && !IsPerChannel(x); };
  return node.num_results() == 1 && is_plain(node) &&
         std::ranges::all_of(node.operands(), is_plain);
}

// `build` stages the operator for the squeezed axes.
Outcome Squeezed(const Match& match, Edit& edit, const Squeeze& squeeze,
                 const std::function<Value()>& build, Exactness exactness = Exactness::kExact) {
  if (!squeeze.lowers_rank()) return Decline("no two axes can become one");
  const Type& type = match.root().type();
  const Value y = build();
  if (y) edit.SetType(y, type.WithShape(y.shape()));
  return edit.Replace(match.root(), Reshaped(edit, y, type.shape()), exactness);
}

Outcome SqueezeElementwise(const Match& match, Edit& edit) {
  const Node root = match.root();
  const Shape& shape = root.type().shape();
  Values operands = root.operands();
  const auto is_repeated = [&](Value x, int axis) {
    return axis < shape.rank() - x.rank() || x.shape()[axis - shape.rank()] == 1;
  };
  if (!ElementwiseLayout(root)) return Decline("it depends on its layout");
  const Squeeze squeeze(
      shape.rank(), [&](int axis) { return shape[axis] == 1; },
      [&](int a, int b) {
        return std::ranges::all_of(operands,
                                   [&](Value x) { return is_repeated(x, a) == is_repeated(x, b); });
      });
  return Squeezed(match, edit, squeeze, [&]() -> Value {
    Shape joint;
    for (Value& operand : operands) {
      if (operand.rank() > 0) operand = squeeze.Apply(edit, operand);
      joint = Broadcast(joint, operand.shape()).value_or(joint);
    }
    return CloneAs(edit, root, operands, joint);
  });
}

Outcome SqueezeTranspose(const Transpose& op, const Match& match, Edit& edit) {
  const Shape& shape = op.input.shape();
  Dims order = op.permutation.axes();
  order.erase(std::remove_if(order.begin(), order.end(), [&](int64_t a) { return shape[a] == 1; }),
              order.end());
  const Squeeze squeeze(
      shape.rank(), [&](int axis) { return shape[axis] == 1; },
      [&](int a, int b) { return std::ranges::find(order, a) + 1 == std::ranges::find(order, b); });
  return Squeezed(match, edit, squeeze, [&] {
    Dims runs;
    for (const int64_t axis : order) runs.push_back(squeeze.RunOf(axis));
    runs.erase(std::unique(runs.begin(), runs.end()), runs.end());
    return Build(edit, Transpose{squeeze.Apply(edit, op.input),
                                 Permutation::Of(runs).value_or(Permutation())});
  });
}

Outcome SqueezeConcat(const Concat& op, const Match& match, Edit& edit) {
  if (op.stacks) return Decline("it adds an axis");
  const Squeeze squeeze = Around(match.root().type().shape(), [&](int a) { return a == op.axis; });
  return Squeezed(match, edit, squeeze, [&] {
    Concat small = {{}, squeeze.RunOf(op.axis)};
    for (const Value part : op.inputs) small.inputs.push_back(squeeze.Apply(edit, part));
    return Build(edit, small);
  });
}

Outcome SqueezeSlice(const Slice& op, const Match& match, Edit& edit) {
  const Shape& shape = op.input.shape();
  const auto cuts = [&](int64_t axis) { return !op.ranges[axis].covers(shape[axis]); };
  const Squeeze squeeze = Around(shape, cuts);
  return Squeezed(match, edit, squeeze, [&] {
    Slice small = {.input = squeeze.Apply(edit, op.input), .like = op.like};
    for (const int64_t axis : squeeze.first_axes()) {
      const Range whole = {.size = small.input.shape()[squeeze.RunOf(axis)]};
      small.ranges.push_back(cuts(axis) ? op.ranges[axis] : whole);
      small.ranges.back().dropped = false;
    }
    return Build(edit, small);
  });
}

Outcome SqueezePad(const Pad& op, const Match& match, Edit& edit) {
  const Squeeze squeeze =
      Around(op.input.shape(), [&](int a) { return op.margins[a] != Margin(); });
  return Squeezed(match, edit, squeeze, [&] {
    Pad small = {.input = squeeze.Apply(edit, op.input), .fill = op.fill};
    for (const int64_t axis : squeeze.first_axes()) small.margins.push_back(op.margins[axis]);
    return Build(edit, small);
  });
}

Outcome SqueezeReduction(const Reduce& op, const Match& match, Edit& edit) {
  const Shape& shape = op.input.shape();
  const auto reduces = [&](int64_t axis) { return std::ranges::count(op.axes, axis) > 0; };
  const Squeeze squeeze(
      shape.rank(), [&](int axis) { return shape[axis] == 1 && !reduces(axis); },
      [&](int a, int b) { return reduces(a) == reduces(b); });
  // Runtimes choose their kernel for a quantized mean by its axes, and those round differently.
  const Exactness exactness = op.kind >= Reduce::kMaximum      ? Exactness::kExact
                              : op.input.type().is_quantized() ? Exactness::kLossy
                                                               : ExactUnlessFloat(op.input);
  const auto build = [&] {
    Reduce small = {op.kind, squeeze.Apply(edit, op.input), {}, /*keeps_dims=*/true};
    for (const int64_t axis : squeeze.first_axes()) {
      if (reduces(axis)) small.axes.push_back(squeeze.RunOf(axis));
    }
    return Build(edit, small);
  };
  return Squeezed(match, edit, squeeze, build, exactness);
}

constexpr const char* kSqueezable = "of static shapes and single scales";

template <typename M>
Rule Squeezing(const char* name, Outcome (*squeeze)(const M&, const Match&, Edit&)) {
  auto op = is_a<M>();
  return Rule(name, op.where(kSqueezable, IsSqueezable),
              [=](const Match& match, Edit& edit) { return squeeze(match[op], match, edit); });
}

}  // namespace

std::vector<Rule> RankLowerings() {
  return {Rule("SqueezeElementwise", is_op(Trait::kElementwise).where(kSqueezable, IsSqueezable),
               SqueezeElementwise),
          Squeezing("SqueezeTranspose", SqueezeTranspose),
          Squeezing("SqueezeConcat", SqueezeConcat),
          Squeezing("SqueezeSlice", SqueezeSlice),
          Squeezing("SqueezePad", SqueezePad),
          Squeezing("SqueezeReduction", SqueezeReduction)};
}

}  // namespace graft::patterns
