// What a pattern handle points to.

#ifndef GRAFT_LIB_PATTERN_TERM_H_
#define GRAFT_LIB_PATTERN_TERM_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graft/ir/node.h"
#include "graft/ir/op.h"
#include "graft/pattern/pattern.h"

namespace graft::internal {

// Which operators an operator pattern takes. If nothing is set, it takes all.
struct OpChoice {
  std::vector<std::string> names = {};
  Trait traits = Trait::kNone;
  char symbol = 0;
  std::optional<bool> commutative = std::nullopt;
  // Those that may have this meaning, in a kind whose bit is set. The children are then the
  // meaning's operands, and any others are left open.
  const MeaningId* meaning = nullptr;
  uint64_t kinds = 0;
};

// What a test reads, or what the outcome of a search has depended on.
enum class Looked : uint8_t {
  kNear,     // The nodes within the pattern's depth below the root.
  kAtTests,  // Also whatever a user's test may read.
  kFar,      // Also uses, or other graphs.
};

struct Term {
  enum class Kind : uint8_t {
    kWildcard,
    kInput,
    kConstant,
    kOp,      // The children are its operands, unless it takes any.
    kTest,    // Of the child.
    kShared,  // The child.
    kEither,  // The first child that matches.
    kChain,   // The same; the children are a chain's links, last first.
    kResult,  // Result `index` of the child, or any if that is -1.
    kAbsent,
    kMaybe,      // The child, or absent.
    kVariadic,   // With a child that each operand must match, or none.
    kTuple,      // The children as operands in a row.
    kBody,       // The first child, whose graph number `index` matches the second.
    kDominates,  // Child, parent, path.
    kTogether,   // The roots.
    kInvalid,    // Compiling reports `text`.
  };

  Kind kind = Kind::kWildcard;
  std::vector<TermPtr> children = {};
  OpChoice ops = {};
  bool any_operands = false;
  // For kChain, how many of the children may end it.
  int index = 0;
  // How a test is printed unless it is a `where`, and what completes "is not ..." when it fails.
  std::string text = {};
  std::string what = {};
  std::function<bool(Value)> test = nullptr;
  Looked looks = Looked::kAtTests;
  // What would pass the test, for those who build from a pattern: a partial type, a tensor, a
  // number, or a list of keys and attributes. None if that is not known.
  Attr wish = {};
};

// The attributes that a test asks for.
[[gnu::visibility("default")]] Attrs WishedAttrs(const Term& term);

// Only the operators of an operator pattern: "add", "(add|mul)".
std::string HeadToString(const Term& term);
[[gnu::visibility("default")]] std::string ToString(const Term& term);

}  // namespace graft::internal

#endif  // GRAFT_LIB_PATTERN_TERM_H_
