// Explicit padding, merged and moved into the operators that can pad on their own.

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include "generic/passes.h"

namespace graft::patterns {
namespace {

Margins Sum(Margins a, const Margins& b) {
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    a[i] = {a[i].before + b[i].before, a[i].after + b[i].after};
  }
  return a;
}

// pad(pad(x, a), b) -> pad(x, a + b)
Rule MergePads() {
  auto inner = is_a<Pad>(), outer = is_a<Pad>(inner);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const auto [x, margins, fill] = match[inner];
    if (fill != match[outer].fill) return Decline("they fill with different numbers");
    return edit.Replace(match.root(),
                        Build(edit, Pad{x, Sum(margins, match[outer].margins), fill}));
  };
  return Rule("MergePads", outer, rewrite, kLocal);
}

// Whether the operator's own padding does what that of `pad` does.
bool IsNeutralFill(const Pad& pad, const Windowed& op) {
  if (op.kind != Windowed::kMaximum) return pad.fill == op.fill;
  const double lowest = IsFloat32(pad.input) ? std::numeric_limits<float>::lowest() : Bounds().low;
  return pad.fill <= std::max(LowerBound(pad.input), lowest);
}

// op(pad(x)) -> op(x), with more padding of its own
Rule FoldPadInto(std::string name, Windowed::Kind kind) {
  auto pad = is_a<Pad>().shared();
  auto user = is_a<Windowed>({kind}, pad);
  const bool sums = kind != Windowed::kMaximum;
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    Windowed op = match[user];
    if (!IsNeutralFill(match[pad], op))
      return Decline("the operator would pad with another number");
    op.input = match[pad].input;
    op.padding = Sum(op.padding, match[pad].margins);
    return edit.Replace(match.root(), Build(edit, op),
                        sums ? ExactUnlessFloat(match.root()) : Exactness::kExact);
  };
  return {std::move(name), user, rewrite, sums ? kLocalRounding : RuleOptions()};
}

}  // namespace

Pass FoldPadding() {
  return {
      .name = "FoldPadding",
      .index = 111,
      .description = "Folds padding, cropping and dilation into convolutions and pools",
      .stages =
          {// Padding adds only zeros to each sum, and kernels keep its order.
           Guarded({MergePads(), FoldPadInto("FoldPadIntoConvolution", Windowed::kSum),
                    FoldPadInto("FoldPadIntoMaxPool", Windowed::kMaximum),
                    FoldPadInto("FoldPadIntoAveragePool", Windowed::kMean)},
                   BeforeQuantizers::kAllow)},
  };
}

}  // namespace graft::patterns
