// A host that uses only graft::core, and has neither exceptions nor RTTI.

#include <iostream>

#include "graft/graft.h"

namespace {

absl::StatusOr<int64_t> OperatorsAfterCancelling() {
  graft::Registry registry;
  GRAFT_RETURN_IF_ERROR(registry.Register(
      {.name = "neg", .traits = graft::Trait::kPure, .infer = graft::SameTypeAsOperand}));
  GRAFT_ASSIGN_OR_RETURN(graft::Module module, graft::ParseText(registry, R"(graft 1 host
      graph @main(%x: f32[4]) {
        %a = neg(%x)
        %b = neg(%a)
        %c = neg(%b)
        return %c
      })"));

  const auto x = graft::wildcard();
  const auto neg = graft::is_op("neg");
  const graft::Rule cancel("Cancel", neg(neg(x)),
                           [=](const graft::Match& match, graft::Edit& edit) {
                             return edit.Replace(match.root(), match[x]);
                           });
  GRAFT_ASSIGN_OR_RETURN(const graft::RuleSet rules, graft::RuleSet::Compile(registry, {cancel}));
  GRAFT_RETURN_IF_ERROR(graft::Rewrite(module, rules).status());
  return graft::CountOperators(module);
}

}  // namespace

int main() {
  const absl::StatusOr<int64_t> count = OperatorsAfterCancelling();
  std::cout << count.status() << "\n";
  return count.value_or(0) == 1 ? 0 : 1;
}
