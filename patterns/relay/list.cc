#include <algorithm>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "graft/patterns/relay.h"
#include "relay/families.h"

namespace graft::patterns {
namespace {

Rule WhereUnderstood(const Rule& rule) {
  const auto callback = [inner = rule.callback()](const Match& match, Edit& edit) -> Outcome {
    for (const Node node : match.covered()) {
      if (!InferTypes(node).ok()) return Decline("an operator's attributes are not understood");
    }
    return inner(match, edit);
  };
  return {rule.name(), rule.pattern(), callback, rule.options()};
}

// Fills a pass with generic rules: all of each pass in `names`, and the single ones in it.
Pass Borrowing(const PassRegistry& registry, Pass pass, const std::vector<std::string>& names,
               Exactness allow = Exactness::kRounding) {
  std::vector<Rule>& rules = pass.stages.back().rules;
  for (const Pass* lender : registry.passes()) {
    const bool is_named = std::ranges::count(names, lender->name) > 0;
    for (const Stage& stage : lender->stages) {
      for (const Rule& rule : stage.rules) {
        if (stage.dialect.empty() && rule.options().exactness <= allow &&
            (is_named || std::ranges::count(names, rule.name()) > 0))
          rules.push_back(rule);
      }
    }
  }
  return pass;
}

}  // namespace

Pass relay::RelayPass(std::string name, int index, std::string description,
                      const std::vector<Rule>& rules) {
  std::vector<Rule> guarded;
  std::ranges::transform(rules, std::back_inserter(guarded), WhereUnderstood);
  return {std::move(name), index, std::move(description), {kit::GuardedFor("relay", guarded)}};
}

absl::Status RegisterRelayPasses(PassRegistry& registry) {
  using relay::RelayPass;
  for (const auto make : {relay::DynamicToStatic, relay::RemoveDropout, relay::SimplifyQnn}) {
    GRAFT_RETURN_IF_ERROR(registry.Register(make()));
  }
  GRAFT_RETURN_IF_ERROR(registry.Register(Borrowing(
      registry,
      RelayPass("FoldScaleAxis", 162,
                "Folds batch norms, scales and shifts into convolutions and dense layers", {}),
      {"FoldAffineAfterLinear", "FoldAffineBeforeLinear"})));
  GRAFT_RETURN_IF_ERROR(registry.Register(
      Borrowing(registry,
                RelayPass("FoldExplicitPadding", 163,
                          "Moves nn.pad into the padding of convolutions and pools", {}),
                {"FoldPadding"})));
  return registry.Register(Borrowing(
      registry,
      RelayPass("SimplifyExpr", 164,
                "Merges and cancels reshapes, transposes and casts, and removes what does nothing",
                {}),
      {"RemoveNoOps", "RemoveIdentityReshape", "MergeKnownReshapes", "MergeTransposes",
       "TransposeToReshape", "MergeCasts", "RemoveIdleClamp"},
      Exactness::kExact));
}

}  // namespace graft::patterns
