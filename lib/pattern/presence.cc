#include "lib/pattern/presence.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"

namespace graft::internal {
namespace {

// NOLINTBEGIN(misc-no-recursion): as deep as the pattern.
struct Presence {
  const Registry::Table& table;
  std::span<const OpId> present;
  absl::flat_hash_map<const Term*, bool> known = {};

  bool HasOperator(const OpChoice& choice) const {
    if (!choice.names.empty()) {
      return std::ranges::any_of(choice.names, [&](const std::string& name) {
        const OpId id = table.Find(name);
        return id < kFirstOperator || std::ranges::count(present, id) > 0;
      });
    }
    if (choice.meaning == nullptr && choice.traits == Trait::kNone) return true;
    return std::ranges::any_of(present, [&](OpId id) {
      const OpEntry& op = *table.ops[id];
      if (choice.meaning == nullptr) return op.has(choice.traits);
      const Reading* reading = op.Find(choice.meaning);
      return reading != nullptr && (reading->kinds & choice.kinds) != 0;
    });
  }

  bool CanMatch(const Term& term) {
    using enum Term::Kind;
    const std::span children(term.children);
    const auto can = [&](const TermPtr& child) { return CanMatch(*child); };
    if (term.kind == kMaybe || term.kind == kVariadic) return true;
    if (term.kind == kOp) return HasOperator(term.ops) && std::ranges::all_of(children, can);
    if (term.kind != kEither && term.kind != kChain) return children.empty() || can(children[0]);
    // Alternatives share their parts, so these are asked again and again.
    if (const auto found = known.find(&term); found != known.end()) return found->second;
    const auto branches = term.kind == kChain ? children.first(term.index) : children;
    const bool any = std::any_of(branches.rbegin(), branches.rend(), can);
    return known[&term] = any;
  }
};
// NOLINTEND(misc-no-recursion)

}  // namespace

bool CanMatchAmong(const Term& term, const Registry::Table& table, std::span<const OpId> present) {
  return Presence{table, present}.CanMatch(term);
}

}  // namespace graft::internal
