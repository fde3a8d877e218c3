#include "lib/pattern/search.h"

#include <algorithm>
#include <utility>

#include "graft/ir/module.h"

namespace graft::internal {

using Kind = Step::Kind;

Search::Search(const Storage& storage) : storage_(storage) {
  bindings_.storage = &storage;
  match_.bindings_ = &bindings_;
}

Search::~Search() = default;

inline void Search::Unwind(uint32_t trail_size) {
  while (bindings_.trail.size() > trail_size) {
    const Bindings::Entry entry = bindings_.trail.pop();
    bindings_.values[entry.step] = entry.previous;
  }
}

void Search::Load(const Program& program, bool is_routed) {
  Unwind(0);
  std::vector<Id>& values = bindings_.values;
  // A route overwrites its values, and leaves them behind.
  if (bindings_.is_routed && !is_routed) std::ranges::fill(values, kUnbound);
  if (values.size() < program.steps.size()) values.resize(program.steps.size(), kUnbound);
  bindings_.program = &program;
  bindings_.is_routed = is_routed;
  steps_ = program.steps.data();
}

void Search::Reset(const Program& program, Id root) {
  Load(program, /*is_routed=*/false);
  goals_.clear();
  choices_.clear();
  bindings_.root = root;
}

// NOLINTBEGIN(misc-no-recursion): only into probes and bodies, as deep as the pattern nests them.
bool Search::FirstByGoals(const Program& program, Id root, bool explain) {
  Reset(program, root);
  explain_ = explain;
  if (explain) failure_ = {};
  if (program.root_takes_any_result) {
    for (uint32_t i = storage_.NumResults(root); i-- > 1;) {
      Offer({program.root, storage_.Result(root, i), kProved, 0}, 0);
    }
  }
  return Prove({program.root, root, kProved, 0});
}

bool Search::Resume() {
  if (choices_.empty()) return false;
  const Choice choice = choices_.pop();
  Unwind(choice.trail_size);
  goals_.truncate(choice.goals_size);
  return Prove(choice.goal);
}

inline Search::GoalId Search::MatchOp(const Step& step, const Goal& goal) {
  const Record& node = storage_[goal.value];
  const Admission admission = step.Admits(node.op);
  if (admission == Admission::kRefused) return Fail(Fault::kOtherKind, goal.step, goal.value);
  if (step.any_operands) return goal.next;

  const bool swapped = goal.resume != 0;
  if (admission == Admission::kEitherOrder && !swapped &&
      storage_.Operand(goal.value, 0) != storage_.Operand(goal.value, 1)) {
    Offer(goal, 1);
  }
  if (step.index >= 0) return MatchVariadicOp(step, goal, swapped);

  const auto count = static_cast<uint32_t>(step.children.size());
  if (!storage_.AreAbsentFrom(goal.value, count))
    return Fail(Fault::kOperandCount, goal.step, goal.value);
  const StepId* children = step.children.data();
  GoalId next = goal.next;
  for (uint32_t i = count; i-- > 0;) {
    const Id operand = storage_.Operand(goal.value, swapped && i < 2 ? 1 - i : i);
    if (!MayBind(children[i], operand)) return kFailed;
    next = Push(children[i], operand, next);
  }
  return next;
}

inline Search::GoalId Search::MatchEither(const Step& step, const Goal& goal) {
  const auto count = static_cast<uint32_t>(step.index);
  const auto first_from = [&](uint32_t i) {
    while (i < count && !MayBind(step.children[i], goal.value)) ++i;
    return i;
  };
  const uint32_t taken = first_from(goal.resume);
  if (taken == count) return kFailed;
  if (const uint32_t later = first_from(taken + 1); later < count) Offer(goal, later);
  return Push(step.children[taken], goal.value, goal.next);
}

// The common steps are handled here, and the rest in `Advance`.
bool Search::Prove(Goal goal) {
  while (true) {
    const Step& step = steps_[goal.step];
    const bool binds = step.kind <= Kind::kTogether && goal.resume == 0;
    GoalId next = goal.next;
    if (const Id bound = bindings_.values[goal.step]; binds && bound != kUnbound) {
      if (bound != goal.value) next = Fail(Fault::kOtherValue, goal.step, goal.value, bound);
    } else {
      if (binds) Bind(goal.step, goal.value);
      if (step.kind == Kind::kOp) {
        next = MatchOp(step, goal);
      } else if (step.kind == Kind::kGuarded) {
        // The commonest step of all goes straight on to its subject.
        if (step.children.size() > 1) next = Push(step.children[1], goal.value, next);
        goal = {step.children[0], goal.value, next, 0};
        continue;
      } else if (step.kind == Kind::kEither) {
        next = MatchEither(step, goal);
      } else if (step.kind > Kind::kOp) {
        next = Advance(step, goal);
      } else if (step.kind == Kind::kLeaf ? storage_[goal.value].op != step.op : goal.value == 0) {
        next = Fail(Fault::kOtherKind, goal.step, goal.value);
      }
    }
    if (next < kFailed) {
      goal = goals_[next];
    } else if (next == kProved) {
      return true;
    } else if (choices_.empty()) {
      return false;
    } else {
      const Choice choice = choices_.pop();
      Unwind(choice.trail_size);
      goals_.truncate(choice.goals_size);
      goal = choice.goal;
    }
  }
}

Search::GoalId Search::Advance(const Step& step, const Goal& goal) {
  const Id value = goal.value;
  switch (step.kind) {
    case Kind::kTogether: {
      GoalId next = goal.next;
      for (size_t i = step.children.size(); i-- > 0;) next = Push(step.children[i], value, next);
      return next;
    }
    case Kind::kResult:
      if (step.index >= 0 && std::cmp_not_equal(storage_.ResultIndex(value), step.index)) break;
      return Push(step.children[0], storage_.NodeOf(value), goal.next);
    case Kind::kAbsent:
      if (value != 0) break;
      return goal.next;
    case Kind::kMaybe:
      return value == 0 ? goal.next : Push(step.children[0], value, goal.next);
    case Kind::kElement:
      return MatchElement(step, goal);
    case Kind::kOtherRoot:
      return MatchOtherRoot(step, goal);
    case Kind::kTest:
      if (step.term->test(storage_.Make<Value>(value))) return goal.next;
      return Fail(Fault::kTest, goal.step, value);
    case Kind::kBody:
      return MatchBody(step, goal);
    case Kind::kRegion:
      return MatchRegion(step, goal);
    case Kind::kAnchor:
      return Push(step.children[0], bindings_.values[step.index], goal.next);
    case Kind::kUsers:
      return MatchUsers(step, goal);
    case Kind::kResults:
      if (goal.resume + 1 < storage_.NumResults(value)) Offer(goal, goal.resume + 1);
      return Push(step.children[0], storage_.Result(value, goal.resume), goal.next);
    case Kind::kCut:
      choices_.truncate(value);
      return goal.next;
    default:
      break;
  }
  return Fail(Fault::kOtherKind, goal.step, value);
}

Search::GoalId Search::MatchVariadicOp(const Step& step, const Goal& goal, bool swapped) {
  const uint32_t count = storage_[goal.value].num_operands;
  const auto list = static_cast<uint32_t>(step.index);
  const auto fixed = static_cast<uint32_t>(step.children.size() - 1);
  if (count < fixed) return Fail(Fault::kOperandCount, goal.step, goal.value);
  const uint32_t length = count - fixed;
  GoalId next = goal.next;
  for (uint32_t i = count; i-- > 0;) {
    const uint32_t child = i < list + length ? std::min(i, list) : i + 1 - length;
    const Id operand = storage_.Operand(goal.value, swapped && i < 2 ? 1 - i : i);
    if (!MayBind(step.children[child], operand)) return kFailed;
    next = Push(step.children[child], operand, next);
  }
  return next;
}

Search::GoalId Search::MatchElement(const Step& step, const Goal& goal) {
  Bind(goal.step, goal.value);
  if (step.children.empty()) return goal.next;
  for (const StepId local : step.locals) {
    if (bindings_.values[local] != kUnbound) Bind(local, kUnbound);
  }
  // Without the cut, a list of n elements with two ways each would have 2^n bindings.
  const GoalId next =
      step.is_independent ? Push(bindings_.program->cut, choices_.size(), goal.next) : goal.next;
  return Push(step.children[0], goal.value, next);
}

Search::GoalId Search::MatchOtherRoot(const Step& step, const Goal& goal) {
  const auto is_this_root = [&](const Bindings::Entry& entry) {
    const Kind kind = steps_[entry.step].kind;
    return entry.value == goal.value && (kind == Kind::kOtherRoot || kind == Kind::kTogether);
  };
  if (std::ranges::any_of(bindings_.trail, is_this_root)) {
    return Fail(Fault::kNoOtherRoot, goal.step, goal.value);
  }
  Bind(goal.step, goal.value);
  return Push(step.children[0], goal.value, goal.next);
}

Search::GoalId Search::MatchUsers(const Step& step, const Goal& goal) {
  UseId at = goal.resume != 0 ? goal.resume : storage_[goal.value].first_use;
  for (; at != 0; at = storage_.use(at).next) {
    const Id user = storage_.use(at).user;
    if (user == 0) continue;
    // A node that uses the value twice is tried once.
    UseId first = storage_[user].operands;
    while (storage_.use(first).value != goal.value) ++first;
    if (first != at) continue;
    if (storage_.use(at).next != 0) Offer(goal, storage_.use(at).next);
    return Push(step.children[0], user, goal.next);
  }
  return Fail(Fault::kNoOtherRoot, goal.step, goal.value);
}

Search::GoalId Search::MatchBody(const Step& step, const Goal& goal) {
  const Node node = storage_.Make<Node>(storage_.NodeOf(goal.value));
  const std::vector<std::string>& keys = node.op().graph_attrs;
  const Graph* graph = storage_.module != nullptr && step.index < std::ssize(keys)
                           ? storage_.module->Find(node.attr(keys[step.index]).as_graph())
                           : nullptr;
  if (graph != nullptr && graph->num_outputs() > 0) {
    const Id output = graph->output(0).value.id();
    Search inner(graph->storage());
    inner.Reset(*step.body, graph->storage().NodeOf(output));
    if (inner.Prove({step.body->root, output, kProved, 0})) return goal.next;
  }
  return Fail(Fault::kBody, goal.step, goal.value);
}

bool Search::Probe(StepId step, Id value) {
  if (prober_ == nullptr) prober_ = std::make_unique<Search>(storage_);
  prober_->Reset(*bindings_.program, bindings_.root);
  prober_->bindings_.values = bindings_.values;
  return prober_->Prove({step, value, kProved, 0});
}
// NOLINTEND(misc-no-recursion)

Escape Search::FindEscapeInFull() {
  covered_.clear();
  Escape escape;
  bindings_.ForEach([&](StepId step, Id node) {
    if (escape.node != 0 || !steps_[step].is_private || node == bindings_.root) return;
    if (storage_.HasOneUse(node) && !storage_[node].has(Record::kManyResults)) return;
    if (covered_.empty()) {
      bindings_.ForEachCovered([&](Id covered) { covered_.push_back(covered); });
      std::ranges::sort(covered_);
    }
    storage_.AllUses(node, [&](UseId use) {
      if (!std::ranges::binary_search(covered_, storage_.use(use).user)) escape = {node, use};
      return escape.node == 0;
    });
  });
  return escape;
}

Match Search::Keep(std::shared_ptr<const Program> program) const {
  auto copy = std::make_shared<Bindings>(bindings_);
  copy->program_owner = std::move(program);
  Match match;
  match.bindings_ = copy.get();
  match.owned_ = std::move(copy);
  return match;
}

int Search::Progress() const {
  return static_cast<int>(std::ranges::count_if(bindings_.trail, [&](const Bindings::Entry& entry) {
    return steps_[entry.step].kind <= Kind::kOp && entry.value != kUnbound;
  }));
}

void Search::NoteFailure(Failure failure) {
  const bool just_bound =
      failure.fault == Fault::kOtherKind && steps_[failure.step].kind <= Kind::kOp;
  failure.progress = Progress() - (just_bound ? 1 : 0);
  if (failure.progress <= failure_.progress) return;
  for (const Bindings::Entry& entry : bindings_.trail) {
    const Step& step = steps_[entry.step];
    if (step.kind != Kind::kOp || entry.value == kUnbound || entry.step == failure.step) continue;
    for (uint32_t i = 0; i < storage_[entry.value].num_operands; ++i) {
      if (storage_.Operand(entry.value, i) == failure.value) failure.user = entry.value;
    }
  }
  failure_ = failure;
}

}  // namespace graft::internal
