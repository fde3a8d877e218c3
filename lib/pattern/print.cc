// Prints patterns.

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "graft/pattern/pattern.h"
#include "lib/pattern/term.h"
#include "lib/support/strings.h"

namespace graft {
namespace internal {
namespace {

constexpr auto kTraitNames = std::to_array<std::pair<Trait, const char*>>({
    {Trait::kPure, "pure"},
    {Trait::kCommutative, "commutative"},
    {Trait::kElementwise, "elementwise"},
    {Trait::kMovesData, "moves data"},
    {Trait::kReshapes, "reshapes"},
    {Trait::kDecompresses, "decompresses"},
    {Trait::kMutableResult, "mutable result"},
    {Trait::kRunsGraphs, "runs graphs"},
    {Trait::kCall, "call"},
    {Trait::kConditional, "conditional"},
    {Trait::kStorage, "storage"},
    {Trait::kLoop, "loop"},
    {Trait::kQuantizes, "quantizes"},
});

// NOLINTBEGIN(misc-no-recursion): as deep as the pattern.
// A handle that is used twice prints as `$1=...` and then as `$1`.
class Printer {
 public:
  explicit Printer(const Term& root) { CountUses(root); }

  std::string Print(const Term& term) {
    if (uses_[&term] < 2) return Spell(term);
    const auto [at, is_new] = numbers_.emplace(&term, numbers_.size() + 1);
    std::string name = Cat("$", at->second);
    if (!is_new) return name;
    return term.kind == Term::Kind::kWildcard ? name : Cat(name, "=", Spell(term));
  }

 private:
  void CountUses(const Term& term) {
    if (++uses_[&term] > 1) return;
    for (const TermPtr& child : term.children) {
      CountUses(*child);
      if (term.kind == Term::Kind::kChain) break;
    }
  }

  std::string Join(const std::vector<TermPtr>& terms, const char* separator) {
    std::vector<std::string> parts;
    parts.reserve(terms.size());
    for (const TermPtr& term : terms) parts.push_back(Print(*term));
    return absl::StrJoin(parts, separator);
  }

  std::string Spell(const Term& term) {
    const std::vector<TermPtr>& children = term.children;
    switch (term.kind) {
      case Term::Kind::kWildcard:
        return "_";
      case Term::Kind::kInput:
        return "input";
      case Term::Kind::kConstant:
        return "const";
      case Term::Kind::kAbsent:
        return "absent";
      case Term::Kind::kOp:
        if (term.ops.symbol != 0) {
          return Cat("(", Join(children, Cat(" ", HeadToString(term), " ").c_str()), ")");
        }
        return Cat(HeadToString(term), "(", term.any_operands ? "..." : Join(children, ", "), ")");
      case Term::Kind::kTest:
        return Cat(Print(*children[0]), ".",
                   term.text.empty() ? Cat("where(", term.what, ")") : term.text);
      case Term::Kind::kShared:
        return Print(*children[0]) + ".shared()";
      case Term::Kind::kEither:
        return Cat("(", Join(children, " | "), ")");
      case Term::Kind::kChain:
        return Cat("repeated<", children.size() - term.index, "..", children.size() - 1, ">(",
                   Print(*children[0]), ")");
      case Term::Kind::kResult:
        return Cat(Print(*children[0]), ".result(", term.index < 0 ? "any" : Cat(term.index), ")");
      case Term::Kind::kMaybe:
        return Cat("maybe(", Join(children, ""), ")");
      case Term::Kind::kVariadic:
        return Join(children, "") + "...";
      case Term::Kind::kTuple:
        return Cat("[", Join(children, ", "), "]");
      case Term::Kind::kBody:
        return Join(children, ".with_body(") + ")";
      case Term::Kind::kDominates: {
        std::string text = Print(*children[0]);
        return Cat(text, ".dominates(", Join({children[1], children[2]}, ", "), ")");
      }
      case Term::Kind::kTogether:
        return Cat("together(", Join(children, ", "), ")");
      case Term::Kind::kInvalid:
        return "invalid";
    }
    return {};
  }

  absl::flat_hash_map<const Term*, int> uses_;
  absl::flat_hash_map<const Term*, size_t> numbers_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::string HeadToString(const Term& term) {
  const OpChoice& ops = term.ops;
  if (ops.symbol != 0) return {ops.symbol};
  if (ops.meaning != nullptr) return std::string(ops.meaning->name);
  if (ops.names.size() == 1) return ops.names[0];
  if (!ops.names.empty()) return Cat("(", absl::StrJoin(ops.names, "|"), ")");
  std::vector<const char*> traits;
  for (const auto& [trait, name] : kTraitNames) {
    if ((ops.traits | trait) == ops.traits) traits.push_back(name);
  }
  return traits.empty() ? "op" : Cat("op<", absl::StrJoin(traits, ", "), ">");
}

std::string ToString(const Term& term) { return Printer(term).Print(term); }

}  // namespace internal

std::string ToString(const Pattern& pattern) { return internal::ToString(*pattern.term()); }

}  // namespace graft
