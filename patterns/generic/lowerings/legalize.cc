#include <algorithm>
#include <utility>
#include <vector>

#include "generic/lowerings/lowerings.h"
#include "graft/eval/evaluator.h"
#include "graft/graft.h"

namespace graft::patterns {
namespace {

// decompress(constant) -> constant
Rule UnpackWeights() {
  const auto unpack = [](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    for (const Use use : root.result().uses()) {
      if (root.has(Trait::kStorage) && use.user.has(Trait::kDecompresses))
        return Decline("it goes with the operator that unpacks it");
    }
    std::vector<Tensor> data;
    for (const Node step : match.covered()) {
      if (data.empty()) data.push_back(*step.operand(0).constant());
      GRAFT_ASSIGN_OR_RETURN(data,
                             eval::Evaluate(step, data, {.max_result_bytes = kMaxAddedBytes}));
    }
    if (!Unify(data[0].type(), root.type())) return Decline("it has another type than stated");
    const bool rounds = root.operand(0).type().is_quantized() && !root.type().is_quantized();
    return edit.Replace(root, edit.Constant(data[0]),
                        rounds ? Exactness::kRounding : Exactness::kExact);
  };
  auto data = is_constant().where("at hand", [](Value x) { return x.constant() != nullptr; });
  auto packed = is_op(Trait::kDecompresses | Trait::kStorage)(data).shared();
  return Rule("UnpackWeights", is_op(Trait::kDecompresses)(data | packed), unpack);
}

}  // namespace

Pass LegalizePass() {
  const Rule inline_call = InlineRule();
  std::vector<Rule> rules = {{"InlineCall", inline_call.pattern(), inline_call.callback()},
                             UnpackWeights()};
  for (const auto family : {RankLowerings, MoveLowerings, LayerLowerings, FormulaLowerings}) {
    std::ranges::move(family(), std::back_inserter(rules));
  }
  Pass pass = {.name = "Legalize",
               .index = 170,
               .description = "Rewrites what the targets refuse into what they accept",
               .options = {{"lossy", "Also use lowerings that change results", false}},
               .gives_way = true};
  pass.stages.push_back(Lowerings(rules));
  return pass;
}

Pass InlineCalls() {
  const auto run = [](Module& module, Context& /*context*/) { return Inline(module).status(); };
  return {.name = "InlineCalls",
          .index = 171,
          .description = "Replaces calls and composites by their bodies, which undoes partitioning",
          .stages = {{.function = run}},
          .gives_way = true};
}

}  // namespace graft::patterns
