// A compiled pattern: an array of steps, one for each handle, with operators resolved to ids, and
// the code that binds a value to each step.

#ifndef GRAFT_LIB_PATTERN_PROGRAM_H_
#define GRAFT_LIB_PATTERN_PROGRAM_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "graft/ir/op.h"
#include "graft/pattern/pattern.h"
#include "lib/ir/op_table.h"
#include "lib/pattern/code.h"
#include "lib/pattern/term.h"

namespace graft::internal {

struct Step {
  enum class Kind : uint8_t {
    // These bind the value that they are matched with.
    kWildcard,
    kLeaf,     // A constant or an input, as `ops` says.
    kOp,       // The children are its operands.
    kGuarded,  // The first child, and then the second, which checks something, if there is one.
    kEither,   // One of the first `index` children.
    kResult,   // Result `index` of the child.
    kAbsent,
    kMaybe,
    kTogether,  // Each child in turn: the first root, then a kAnchor for each further one.
    // These bind anew each time.
    kElement,    // One operand of a variadic list, or one operator in a dominated region.
    kOtherRoot,  // The child, at a node that is no root yet.
    // These bind nothing.
    kTest,
    kBody,     // The node's graph number `index` matches `body`.
    kRegion,   // Finds the region between the value and its parent. Children: parent, element.
    kAnchor,   // Goes on with the child at the value bound to step `index`.
    kUsers,    // Goes on with the child at each user.
    kResults,  // Goes on with the child at each result.
    kTuple,    // Never run: its children are spliced into an operator's.
  };
  using Ids = absl::InlinedVector<StepId, 4>;

  Kind kind = Kind::kWildcard;
  bool has_handle = false;
  bool covers = false;
  // Whether its node may have no user outside the match, unless a step that is bound shares it.
  bool is_private = false;
  bool any_operands = false;
  // For kElement: whether it shares no handle with the rest, so that one way to match it will do.
  bool is_independent = false;
  // For kOp: whether any operator is tried in both orders.
  bool can_swap = false;
  // For kOp: the admission of the operators that are not among `ops`.
  Admission other_admission = Admission::kRefused;
  // For kOp, the position of its variadic child, or -1.
  int index = -1;
  // For kOp: how many further operands it leaves open.
  int open_operands = 0;
  Ids children = {};
  // Ascending.
  absl::InlinedVector<OpId, 4> ops = {};
  // By id, up to the last of `ops`.
  std::vector<Admission> admissions = {};
  // For kElement: the steps that only it reaches.
  Ids locals = {};
  // The operator steps that may have outside users where they bind the same node as this one.
  Ids shares = {};
  const Term* term = nullptr;
  std::shared_ptr<const struct Program> body = nullptr;

  [[gnu::always_inline]] Admission Admits(OpId op) const {
    return op < admissions.size() ? admissions[op] : other_admission;
  }
  // The children that a search may run. Those of a chain include links that only others reach.
  std::span<const StepId> Branches() const {
    return {children.data(), kind == Kind::kEither ? index : children.size()};
  }
  // Those that bind the same node as this step.
  std::span<const StepId> SameNodeChildren() const {
    if (kind == Kind::kEither) return Branches();
    const bool has_one = kind == Kind::kGuarded || kind == Kind::kResult ||
                         kind == Kind::kTogether || kind == Kind::kOtherRoot;
    return {children.data(), has_one ? size_t{1} : 0};
  }
};

struct Program : std::enable_shared_from_this<Program> {
  Code code;
  // Children come before their parents.
  std::vector<Step> steps;
  StepId root = 0;
  // Whether the root pattern can bind a result other than the first.
  bool root_takes_any_result = false;
  // How many operators deep the pattern looks from its root.
  int depth = 0;
  const Registry::Table* registry = nullptr;
  TermPtr pattern;
  // Terms that compiling made up.
  std::vector<TermPtr> fillers;
};

using ProgramPtr = std::shared_ptr<const Program>;

absl::StatusOr<ProgramPtr> CompileProgram(const Registry& registry, const TermPtr& pattern);

// The operators that its root can be. Nothing if they are not limited.
std::optional<std::vector<OpId>> RootOperators(const Program& program);

// The same program in a slower form, whose searches can say why they failed.
ProgramPtr Explaining(const Program& program);

}  // namespace graft::internal

#endif  // GRAFT_LIB_PATTERN_PROGRAM_H_
