// Which operators can be cut, and which part of each value a stripe needs.

#include <algorithm>
#include <cmath>

#include "generic/memory/stripes.h"

namespace graft::patterns {
namespace {

constexpr int64_t kNoAxis = Striping::kWhole;
// Kernels take channels in blocks, and round those that are left over with other code.
constexpr int64_t kChannelBlock = 16;

bool IsCuttable(Node node) {
  const auto is_static = [](Value x) { return !x || x.shape().num_elements() > 0; };
  return node.num_results() == 1 && !node.has_effects() && !StoredConstant(node) &&
         !IsPerChannel(node) && is_static(node) && std::ranges::all_of(node.operands(), is_static);
}

// Such a layer quantizes its input by the range that it finds there.
bool SeesAllOfItsInput(Node node) {
  return node.num_operands() > 1 && IsFloat(node.operand(0).dtype()) &&
         IsInteger(node.operand(1).dtype());
}

void ReadWindow(const Windowed& window, Along along, Striping& step) {
  const auto slide = std::ranges::find(window.slides, step.axis, &Windowed::Slide::axis);
  const std::optional<Clamped<Linear>> layer = AsClamped<Linear>(step.node);
  if (SeesAllOfItsInput(step.node) || window.slides.empty()) return;
  step.operand_axes[0] = step.axis;
  step.rounds = window.kind != Windowed::kMaximum && IsFloat(window.input.dtype());
  if (along == Along::kRows && slide != window.slides.end()) {
    const Tensor* weights = StoredConstant(step.node.operand(1));
    step.kind = Striping::kWindow;
    step.reach = slide->reach, step.stride = slide->stride, step.margin = window.padding[step.axis];
    step.pads = window.padding != Margins(window.padding.size());
    step.can_pad_apart =
        window.kind == Windowed::kSum && weights != nullptr &&
        (!step.rounds || AllNumbers(*weights, [](double w) { return std::isfinite(w); }));
  } else if (along == Along::kChannels && window.kind != Windowed::kSum &&
             slide == window.slides.end()) {
    step.kind = Striping::kSameExtent;
  } else if (along == Along::kChannels && layer && layer->weights.constant() != nullptr &&
             step.axis == window.input.rank() + layer->output_axis &&
             layer->input_axis == layer->output_axis) {
    const bool is_depthwise = layer->groups == layer->inputs && layer->groups == layer->outputs;
    if (!is_depthwise) step.operand_axes[0] = kNoAxis;
    if (is_depthwise || layer->groups == 1) step.kind = Striping::kLayer;
  }
}

// The axis of each operand that becomes `axis` of the result.
Striping StripingOf(Node node, int64_t axis, Along along) {
  Striping step = {.node = node, .axis = axis, .operand_axes = Dims(node.num_operands(), kNoAxis)};
  if (axis < 0 || axis >= node.type().rank() || !IsCuttable(node)) return step;
  if (const std::optional<Windowed> window = As<Windowed>(node)) {
    ReadWindow(*window, along, step);
  } else if (const std::optional<Pad> pad = As<Pad>(node)) {
    if (along == Along::kChannels && pad->margins[axis] != Margin()) return step;
    step.kind = Striping::kPad, step.operand_axes[0] = axis, step.margin = pad->margins[axis];
  } else if (const std::optional<Transpose> transpose = As<Transpose>(node)) {
    step.kind = Striping::kSameExtent, step.operand_axes[0] = transpose->permutation.axes()[axis];
  } else if (const std::optional<Concat> join = As<Concat>(node)) {
    if (join->stacks || join->axis == axis) return step;
    step.kind = Striping::kSameExtent, step.operand_axes.assign(node.num_operands(), axis);
  } else if (const std::optional<Reduce> reduce = As<Reduce>(node)) {
    const int64_t last = reduce->input.rank() - 1;
    if (along == Along::kRows || axis != node.type().rank() - 1 ||
        std::ranges::count(reduce->axes, last) > 0)
      return step;
    step.kind = Striping::kSameExtent, step.operand_axes[0] = last,
    step.rounds = IsFloat(node.type().dtype());
  } else if (node.has(Trait::kElementwise) && LayoutOf(node)) {
    step.kind = Striping::kSameExtent;
    const int64_t from_end = axis - node.type().rank();
    for (int i = 0; i < node.num_operands(); ++i) {
      const Value x = node.operand(i);
      if (x.rank() + from_end >= 0 && x.shape()[from_end] > 1)
        step.operand_axes[i] = x.rank() + from_end;
      step.can_overwrite |= x.type().byte_size() == node.type().byte_size();
    }
  }
  return step;
}

int64_t OwnAxisOf(Node node, Along along) {
  if (along == Along::kChannels) {
    const std::optional<Clamped<Linear>> layer = AsClamped<Linear>(node);
    return layer ? node.type().rank() + layer->output_axis : kNoAxis;
  }
  for (const Windowed::Slide& slide : As<Windowed>(node).value_or(Windowed()).slides) {
    if (node.type().shape()[slide.axis] > 1) return slide.axis;
  }
  return kNoAxis;
}

Extent Hull(const Extent& a, const Extent& b) {
  return a.size() == 0 ? b : Extent{std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

}  // namespace

int64_t MultiplicationsOf(Node node) {
  const auto count = [](Value x) {
    double elements = 1;
    for (const int64_t size : x.shape().dims()) elements *= std::abs(static_cast<double>(size));
    return elements;
  };
  double all = 0;
  if (const std::optional<Clamped<Linear>> layer = AsClamped<Linear>(node);
      layer && layer->outputs > 0)
    all = count(node) * count(layer->weights) / static_cast<double>(layer->outputs);
  if (const std::optional<MatMul> product = As<MatMul>(node))
    all = count(node) *
          std::abs(static_cast<double>(product->a.shape()[product->transposes_a ? -2 : -1]));
  return static_cast<int64_t>(std::min(all, 1e13));
}

std::vector<Striping> StripingsOf(const Graph& graph, Along along) {
  const std::vector<Node> nodes = graph.operators();
  // Layers know their axis. It spreads to what they feed, and then to what feeds them.
  std::vector<int64_t> axes(graph.id_limit(), kNoAxis);
  for (const Node node : nodes) {
    int64_t& axis = axes[node.id()] = OwnAxisOf(node, along);
    for (int64_t next = 0; axis == kNoAxis && next < node.type().rank(); ++next) {
      const Striping step = StripingOf(node, next, along);
      for (int i = 0; i < node.num_operands() && step.kind != Striping::kImpossible; ++i) {
        if (step.operand_axes[i] != kNoAxis && step.operand_axes[i] == axes[node.operand(i).id()])
          axis = next;
      }
    }
  }
  std::vector<Striping> steps(nodes.size());
  for (size_t k = nodes.size(); k-- > 0;) {
    steps[k] = StripingOf(nodes[k], axes[nodes[k].id()], along);
    steps[k].multiplications = MultiplicationsOf(nodes[k]);
    for (int i = 0; i < nodes[k].num_operands() && steps[k].kind != Striping::kImpossible; ++i) {
      if (int64_t& axis = axes[nodes[k].operand(i).id()]; axis == kNoAxis)
        axis = steps[k].operand_axes[i];
    }
  }
  return steps;
}

bool PadsApart(const Striping& step, const Region& region) {
  return region.pads_apart && step.can_pad_apart && step.margin != Margin();
}

std::optional<Flow> Flow::Of(std::span<const Striping> steps) {
  Flow flow;
  flow.steps_ = steps;
  for (const Striping& step : steps)
    flow.lines_.push_back({step.node, step.axis, std::ssize(flow.lines_)});
  for (const Striping& step : steps) {
    Dims& operands = flow.operands_.emplace_back();
    for (int i = 0; i < step.node.num_operands(); ++i) {
      const int64_t axis = step.operand_axes[i];
      auto line = std::ranges::find(flow.lines_, step.node.operand(i), &Line::value);
      if (line == flow.lines_.end() && axis != kNoAxis)
        line = flow.lines_.insert(line, {step.node.operand(i), axis});
      if (line != flow.lines_.end() && line->axis != axis) return std::nullopt;
      operands.push_back(axis == kNoAxis ? -1 : line - flow.lines_.begin());
      if (axis != kNoAxis) line->last_reader = std::ssize(flow.operands_) - 1;
    }
  }
  for (Line& line : flow.lines_) {
    line.is_needed_later =
        line.value.is_constant() || std::ranges::any_of(line.value.uses(), [&](Use use) {
          return !use.user || steps.back().node.is_before(use.user);
        });
    if (!line.is_needed_later && line.last_reader < 0) return std::nullopt;
  }
  return flow;
}

Extent Flow::ShareOf(const Line& line, int64_t stripe, const Region& region) {
  const int64_t size = line.value.shape()[line.axis];
  const int64_t block = region.along == Along::kChannels ? kChannelBlock : 1;
  const auto start = [&](int64_t index) {
    return index == region.stripes ? size : size / block * index / region.stripes * block;
  };
  return {start(stripe), start(stripe + 1)};
}

bool Flow::Trace(int64_t index, const Region& region, Stripe& stripe) const {
  stripe.made.assign(lines_.size(), {}), stripe.read.resize(steps_.size()),
      stripe.padded.resize(steps_.size());
  for (size_t k = steps_.size(); k-- > 0;) {
    const Striping& step = steps_[k];
    Extent& made = stripe.made[k];
    if (lines_[k].is_needed_later) {
      const Extent share = ShareOf(lines_[k], index, region);
      if (share.size() == 0) return false;
      made = Hull(made, share);
    }
    Extent& read = stripe.read[k] = made;
    if (step.kind == Striping::kWindow || step.kind == Striping::kPad) {
      const int64_t size = step.node.operand(0).shape()[step.axis], stride = step.stride;
      const Extent seen = {(made.begin * stride) - step.margin.before,
                           ((made.end - 1) * stride) - step.margin.before + step.reach};
      read = {std::max<int64_t>(seen.begin, 0), std::min(seen.end, size)};
      if (read.size() <= 0) return false;
      stripe.padded[k] = {read.begin - seen.begin, seen.end - read.end};
      if (step.kind == Striping::kWindow && step.margin != Margin() && !PadsApart(step, region)) {
        // On a part that starts and ends in step with the whole, the windows fall in the same
        // places.
        read = {read.begin - (read.begin % stride), read.end + ((size - read.end) % stride)};
        const int64_t room = read.size() + step.margin.before + step.margin.after - step.reach;
        made = {read.begin / stride, (read.begin / stride) + (room / stride) + 1};
      }
    }
    for (const int64_t line : operands_[k]) {
      if (line >= 0) stripe.made[line] = Hull(stripe.made[line], read);
    }
  }
  return true;
}

}  // namespace graft::patterns
