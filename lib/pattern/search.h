// The backtracking search for the bindings of one program at one root.
//
// It runs the program's code (code.h) as a Prolog machine would, with a stack of choices to resume
// and a trail of bindings to undo. It does not recurse on the graph, and once warm it does not
// allocate.

#ifndef GRAFT_LIB_PATTERN_SEARCH_H_
#define GRAFT_LIB_PATTERN_SEARCH_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "graft/pattern/match.h"
#include "lib/ir/storage.h"
#include "lib/pattern/bindings.h"
#include "lib/pattern/program.h"
#include "lib/support/stack.h"

namespace graft::internal {

// Why an instruction failed.
enum class Fault : uint8_t {
  kOtherKind,  // Of operator, leaf or result, or an operand that is absent.
  kOtherValue,
  kOperandCount,
  kTest,
  kBody,
  kNoOtherRoot,
  kNoParent,
  kTwoParents,
  kOffPath,
  kEscapes,
};

struct Failure {
  Fault fault = Fault::kOtherKind;
  StepId step = 0;
  Id value = 0;
  Id other = 0;  // The second value or the user that the fault is about.
  // The node of which `value` is an operand, if it is one.
  Id user = 0;
  int progress = -1;
};

// A covered node, and one of its uses that lies outside the match.
struct Escape {
  Id node = 0;
  UseId use = 0;
};

class Search {
 public:
  explicit Search(const Storage& storage);
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;
  ~Search() = default;

  // Finds the first binding.
  [[gnu::always_inline]] bool First(const Program& program, Id root) {
    Reset(program, root);
    // Many programs are nothing but operators, and most searches fail at one of the first.
    const Instruction* at = program.code.instructions.data();
    for (Id value = root; at->kind == Instruction::Kind::kOp; value = bindings_.slots[at->in]) {
      at = MatchOp(at, value);
      if (at == nullptr) return Next();
    }
    if (at->kind == Instruction::Kind::kDone) return true;
    // A test of any operator is run at every node of a graph.
    if (at->kind == Instruction::Kind::kAnyOperands && !program.code.explains) {
      const Id node = bindings_.slots[at->in];
      at = MatchAnyOperands(at, node);
      if (at != nullptr && at->kind == Instruction::Kind::kTest)
        at = Test(at, bindings_.slots[at->in]);
      if (at == nullptr) return Next();
      if (at->kind == Instruction::Kind::kDone) return true;
    }
    return Run(at, 0);
  }
  // Finds the next one. The graph must not have changed.
  bool Next() { return !choices_.empty() && Run(nullptr, 0); }

  const Bindings& bindings() const { return bindings_; }
  // It follows the search. A copy does not.
  const Match& match() const { return match_; }
  static const Bindings& BindingsOf(const Match& match) { return *match.bindings_; }

  // Since `First`.
  Looked looked() const { return looked_; }

  // For a program that explains: the failure that came furthest, and how many parts are bound.
  Failure TakeFurthestFailure() { return std::exchange(failure_, {}); }
  int Progress() const;

  // A node of 0 if nothing escapes.
  Escape FindEscape() { return may_escape_ ? FindEscapeInFull() : Escape(); }

 private:
  struct Choice {
    const Instruction* at;
    uint32_t trail_size;
    // Where an instruction that goes through users or results is to go on.
    uint32_t state;
  };

  [[gnu::always_inline]] void Reset(const Program& program, Id root) {
    while (!bindings_.trail.empty()) Unbind();
    choices_.clear();
    may_escape_ = false;
    looked_ = Looked::kNear;
    if (program.code.reach > reach_) [[unlikely]]
      Widen(program.code.reach);
    bindings_.program = &program;
    bindings_.slots[kRootSlot] = root;
  }
  [[gnu::always_inline]] void Unbind() {
    const Bindings::Entry entry = bindings_.trail.pop();
    bindings_.slots[entry.slot] = entry.previous;
  }
  void Unwind(uint32_t trail_size) {
    while (bindings_.trail.size() > trail_size) Unbind();
  }
  void Widen(Slot reach);
  const Step& step(StepId id) const { return bindings_.program->steps[id]; }
  void Bind(Slot slot, Id value, StepId step) {
    bindings_.trail.push({slot, std::exchange(bindings_.slots[slot], value), value, step});
  }
  [[gnu::always_inline]] void Offer(const Instruction* at, uint32_t state = 0) {
    choices_.push({at, bindings_.trail.size(), state});
  }

  // Starts at `at`, or with the latest choice if that is null. It leaves `floor` choices alone.
  bool Run(const Instruction* at, uint32_t floor);
  // Each of these runs one instruction, and gives the next one, or null if it fails.
  const Instruction* Execute(const Instruction* at);
  const Instruction* ExecuteRare(const Instruction* at, Id value, uint32_t state);
  const Instruction* MatchOp(const Instruction* at, Id node);
  const Instruction* MatchIrregularOp(const Instruction* at, Id node);
  const Instruction* MatchAnyOperands(const Instruction* at, Id node);
  const Instruction* Test(const Instruction* at, Id value);
  const Instruction* FinishOp(const Instruction* at, const Record& node, Admission admission);
  const Instruction* Enter(const Instruction* at, Id value);
  const Instruction* Branch(const Instruction* at, Id value);
  const Instruction* NextOperand(const Instruction* at, Id node);
  const Instruction* StartElement(const Instruction* at, Id value);
  const Instruction* NextUser(const Instruction* at, Id value, UseId use);
  bool MatchBody(const Step& step, Id value);
  bool IsNewRoot(Id node) const;

  // In region.cc.
  bool FindRegion(const Instruction* at, Id child);
  bool Probe(const Instruction* at, Slot in, Id value);

  // In explain.cc.
  void NoteFailure(const Instruction& failed);
  void NoteFailure(Failure failure);

  // A lone use is the one through which the search came.
  bool IsPlainlyInside(const Record& node) const {
    return storage_.use(node.first_use).next == 0 && !node.has(Record::kManyResults);
  }
  Escape FindEscapeInFull();

  const Storage& storage_;
  Bindings bindings_;
  Match match_;
  Stack<Choice> choices_;
  Slot reach_ = 0;
  Looked looked_ = Looked::kNear;
  // Whether a private node that has been bound since `First` may have a user outside the match.
  bool may_escape_ = false;
  int probes_ = 0;  // Under way.
  std::vector<Id> slots_;
  Failure failure_;
  std::vector<Id> covered_;
  std::vector<std::pair<StepId, Id>> shared_;
};

[[gnu::always_inline]] inline const Instruction* Search::FinishOp(const Instruction* at,
                                                                  const Record& node,
                                                                  Admission admission) {
  if (at->is_private && !IsPlainlyInside(node)) [[unlikely]]
    may_escape_ = true;
  if (admission != Admission::kInOrder) {
    if (admission == Admission::kRefused) return nullptr;
    if (bindings_.slots[at->out] != bindings_.slots[at->out + 1]) Offer(at + 1);
  }
  return at + at->jump;
}

[[gnu::always_inline]] inline const Instruction* Search::MatchAnyOperands(const Instruction* at,
                                                                          Id node) {
  const Record& record = storage_[node];
  const bool is_admitted = step(at->step).Admits(record.op) != Admission::kRefused;
  return is_admitted ? FinishOp(at, record, Admission::kInOrder) : nullptr;
}

[[gnu::always_inline]] inline const Instruction* Search::Test(const Instruction* at, Id value) {
  const Term& term = *step(at->step).term;
  if (term.test(storage_.Make<Value>(value))) return at + 1;
  looked_ = std::max(looked_, term.looks);
  return nullptr;
}

[[gnu::always_inline]] inline const Instruction* Search::MatchOp(const Instruction* at, Id node) {
  const Record& record = storage_[node];
  Admission admission = at->admission;
  if (record.op != at->op) {
    if (!at->admits_others) return nullptr;
    admission = step(at->step).Admits(record.op);
    if (admission == Admission::kRefused) return nullptr;
  }
  size_t count = at->count;
  if (record.num_operands != count) [[unlikely]]
    return MatchIrregularOp(at, node);
  const UseRecord* use = &storage_.use(record.operands);
  for (Id* out = bindings_.slots + at->out; count != 0; --count) {
    const Id value = (use++)->value;
    *out++ = value;
    if (value == 0) [[unlikely]]
      return MatchIrregularOp(at, node);
  }
  return FinishOp(at, record, admission);
}

}  // namespace graft::internal

#endif  // GRAFT_LIB_PATTERN_SEARCH_H_
