// f(x) -> concat(f(slice(x)), f(slice(x)), ...)

#include "generic/memory/stripes.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "graft/graft.h"

namespace graft::patterns {
namespace {

class Stripes {
 public:
  Stripes(const Flow& flow, const Region& region, Edit& edit)
      : flow_(flow),
        region_(region),
        edit_(edit),
        stripes_(region.stripes),
        values_(region.stripes, std::vector<Value>(flow.lines().size())) {}

  Outcome Replace() {
    for (int64_t s = 0; s < region_.stripes; ++s) {
      if (!flow_.Trace(s, region_, stripes_[s])) return Decline("a stripe would be empty");
    }
    // Slices that need no copy come first, so that each part of the whole is free once it is read.
    for (size_t line = flow_.steps().size(); line < flow_.lines().size(); ++line) {
      for (int64_t s = 0; s < region_.stripes && IsOutermost(flow_.lines()[line]); ++s)
        Cut(s, line, stripes_[s].made[line]);
    }
    std::map<size_t, Values> parts;
    for (int64_t s = 0; s < region_.stripes; ++s) {
      for (size_t k = 0; k < flow_.steps().size() && edit_.status().ok(); ++k) {
        values_[s][k] = Compute(s, k);
        const Flow::Line& line = flow_.lines()[k];
        if (line.is_needed_later) parts[k].push_back(Cut(s, k, Flow::ShareOf(line, s, region_)));
      }
    }
    for (const auto& [k, values] : parts)
      edit_.Replace(flow_.lines()[k].value, Build(edit_, Concat{values, flow_.lines()[k].axis}));
    const bool rounds = std::ranges::any_of(flow_.steps(), &Striping::rounds) || rounds_;
    for (const Striping& step : flow_.steps()) {
      if (IsFloat(step.node.type().dtype()) && (step.rounds || rounds_) &&
          FeedsQuantizer(edit_, step.node))
        return Decline("other rounding could change a quantized value downstream");
    }
    return Accept(rounds ? Exactness::kRounding : Exactness::kExact);
  }

 private:
  Value Cut(int64_t s, size_t index, const Extent& wanted) {
    const Flow::Line& line = flow_.lines()[index];
    const Extent& made = stripes_[s].made[index];
    Value& value = values_[s][index];
    if (!value && line.maker < 0)
      value = SlicedAlong(edit_, line.value, line.axis, made.begin, made.size());
    return wanted == made
               ? value
               : SlicedAlong(edit_, value, line.axis, wanted.begin - made.begin, wanted.size());
  }

  Value Padded(Value x, Margins margins, double fill, int64_t axis, const Margin& margin) {
    margins[axis] = margin;
    return margins == Margins(margins.size()) ? x : Build(edit_, Pad{x, margins, fill});
  }

  Value Compute(int64_t s, size_t k) {
    const Striping& step = flow_.steps()[k];
    const Extent& made = stripes_[s].made[k];
    Values operands = step.node.operands();
    for (size_t i = 0; i < operands.size(); ++i) {
      if (const int64_t line = flow_.LinesOf(k)[i]; line >= 0)
        operands[i] = Cut(s, line, stripes_[s].read[k]);
    }
    if (step.kind == Striping::kPad) {
      const Pad pad = *As<Pad>(step.node);
      return Padded(operands[0], pad.margins, pad.fill, step.axis, stripes_[s].padded[k]);
    }
    if (step.kind == Striping::kLayer) {
      Clamped<Linear> layer = *AsClamped<Linear>(step.node);
      layer.input = operands[0], layer.outputs = made.size();
      if (layer.groups > 1) layer.inputs = layer.groups = made.size();
      const int axis =
          layer.inputs_span_groups ? layer.weights_input_axis : layer.weights_output_axis;
      layer.weights = SlicedAlong(edit_, layer.weights, axis, made.begin, made.size());
      if (layer.bias) layer.bias = SlicedAlong(edit_, layer.bias, -1, made.begin, made.size());
      return Build(edit_, layer);
    }
    if (PadsApart(step, region_)) {
      Windowed window = *As<Windowed>(step.node);
      window.input =
          Padded(operands[0], window.padding, window.fill, step.axis, stripes_[s].padded[k]);
      window.padding = Margins(window.padding.size());
      return Build(edit_, window);
    }
    Dims dims = step.node.type().shape().dims();
    dims[step.axis] = made.size();
    const Node copy = CloneAs(edit_, step.node, operands, dims);
    if (copy && step.node.has(Trait::kElementwise)) {
      // Some kernels treat the elements at the end differently, and those are others now.
      const std::optional<AnyLayout> layout = LayoutOf(copy);
      if (!layout) edit_.Abandon("an operator depends on the number of its elements");
      rounds_ |= layout && (layout->rounds || LayoutOf(step.node)->rounds);
    }
    return copy;
  }

  const Flow& flow_;
  const Region& region_;
  Edit& edit_;
  std::vector<Flow::Stripe> stripes_;
  std::vector<std::vector<Value>> values_;  // By stripe and line.
  bool rounds_ = false;
};

}  // namespace

bool IsOutermost(const Flow::Line& line) {
  return std::ranges::count(std::span(line.value.shape().dims()).first(line.axis), 1) == line.axis;
}

absl::Status ApplyStripes(Graph& graph, const std::vector<Region>& regions,
                          const RewriteOptions& options) {
  const std::vector<Node> nodes = graph.operators();
  const std::array steps = {StripingsOf(graph, Along::kRows), StripingsOf(graph, Along::kChannels)};
  absl::flat_hash_map<Node, Region> by_last;
  for (const Region& region : regions) by_last[nodes[region.first + region.size - 1]] = region;
  const auto cut = [&](const Match& match, Edit& edit) -> Outcome {
    const Region& region = by_last.at(match.root());
    const auto run =
        std::span(steps[static_cast<size_t>(region.along)]).subspan(region.first, region.size);
    const std::optional<Flow> flow = Flow::Of(run);
    return flow ? Stripes(*flow, region, edit).Replace()
                : Decline("its operators do not agree on an axis");
  };
  const auto last =
      is_op().where("a region's last", [&](Node node) { return by_last.contains(node); });
  const auto guarded = Guarded({Rule("ComputeInStripes", last, cut)}, BeforeQuantizers::kAllow);
  GRAFT_ASSIGN_OR_RETURN(const RuleSet rules, RuleSet::Compile(graph.registry(), guarded.rules));
  return Rewrite(graph, rules, {.allow = options.allow, .targets = options.targets}).status();
}

}  // namespace graft::patterns
