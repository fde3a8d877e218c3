// A compiled pattern: an array of steps, one for each handle, with operators resolved to ids.
// A search binds one value to each step.

#ifndef GRAFT_LIB_PATTERN_PROGRAM_H_
#define GRAFT_LIB_PATTERN_PROGRAM_H_

#include <bitset>
#include <cstdint>
#include <limits>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "graft/ir/op.h"
#include "graft/pattern/pattern.h"
#include "lib/ir/op_table.h"
#include "lib/pattern/route.h"
#include "lib/pattern/term.h"

namespace graft::internal {

using StepId = uint32_t;
inline constexpr StepId kNoStep = std::numeric_limits<StepId>::max();

// What an operator pattern does with an operator.
enum class Admission : uint8_t { kRefused, kInOrder, kEitherOrder };

// A set of operators that may hold more than were added, as ids share bits.
class OpFilter {
 public:
  static OpFilter All() {
    OpFilter all;
    all.bits_.set();
    return all;
  }
  void Add(OpId op) { bits_[op % kBits] = true; }
  void Add(const OpFilter& other) { bits_ |= other.bits_; }
  bool MayHold(OpId op) const { return bits_[op % kBits]; }

 private:
  static constexpr size_t kBits = 512;
  std::bitset<kBits> bits_;
};

struct Step {
  enum class Kind : uint8_t {
    // These bind the value of their goal.
    kWildcard,
    kLeaf,     // A constant or an input, as `op` says.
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
    kCut,      // Forgets the choices made since its goal was.
    kTuple,    // Never run: its children are spliced into an operator's.
  };

  Kind kind = Kind::kWildcard;
  bool covers = false;
  // A covered node that may have no user outside the match.
  bool is_private = false;
  bool any_operands = false;
  // For kElement: whether it shares no handle with the rest, so that one way to match it will do.
  bool is_independent = false;
  // For kOp: the admission of `op`, and of the operators in and beyond `admissions`.
  Admission admission = Admission::kRefused;
  Admission other_admission = Admission::kRefused;
  OpId op = kNoOp;
  // For kOp, the position of its variadic child, or -1.
  int index = -1;
  absl::InlinedVector<StepId, 4> children = {};
  std::vector<Admission> admissions = {};
  // For kElement: the steps that only it reaches.
  std::vector<StepId> locals = {};
  const Term* term = nullptr;
  std::shared_ptr<const struct Program> body = nullptr;
  // The operators of the values that it can bind, which lets the search look one step ahead.
  OpFilter heads = OpFilter::All();

  Admission Admits(OpId other) const {
    if (other == op) return admission;
    if (other < admissions.size()) return admissions[other];
    return other >= kFirstOperator ? other_admission : Admission::kRefused;
  }
};

struct Program {
  std::vector<Step> steps;
  StepId root = 0;
  StepId cut = 0;
  Route route;
  // Whether the root pattern can bind a result other than the first.
  bool root_takes_any_result = false;
  // How many operators deep the pattern looks from its root.
  int depth = 0;
  const Registry::Table* registry = nullptr;

  // By step, for looking handles up. Null for a step that no handle names.
  std::vector<const Term*> handles;
  absl::flat_hash_map<const Term*, StepId> steps_by_handle;
  TermPtr pattern;

  StepId Find(const Term* handle) const {
    // Most patterns are small, and then a scan beats hashing.
    if (handles.size() > 24) return FindByHash(handle);
    for (StepId id = 0; id < handles.size(); ++id) {
      if (handles[id] == handle) return id;
    }
    return kNoStep;
  }
  StepId FindByHash(const Term* handle) const;
};

absl::StatusOr<Program> CompileProgram(const Registry& registry, const TermPtr& pattern);

}  // namespace graft::internal

#endif  // GRAFT_LIB_PATTERN_PROGRAM_H_
