#include "lib/pattern/search.h"

#include <algorithm>
#include <utility>

#include "graft/ir/module.h"

namespace graft::internal {

using Do = Instruction::Kind;

Search::Search(const Storage& storage) : storage_(storage) {
  bindings_.storage = &storage;
  match_.bindings_ = &bindings_;
}

void Search::Widen(Slot reach) {
  reach_ = 2 * reach;
  slots_.assign(2 * static_cast<size_t>(reach_), kUnbound);
  bindings_.slots = &slots_[reach_];
}

// For an operator with a list, with absent operands, or with another number than the pattern has.
const Instruction* Search::MatchIrregularOp(const Instruction* at, Id node) {
  const Record& record = storage_[node];
  const Admission admission = step(at->step).Admits(record.op);
  const bool has_list = at->kind == Do::kListOp;
  const uint32_t count = record.num_operands;
  if (has_list ? count + 1 < at->count : !storage_.AreAbsentFrom(node, at->count)) return nullptr;
  const uint32_t list = has_list ? step(at->step).index : at->count;
  Id* const out = bindings_.slots + at->out;
  for (uint32_t i = 0; i < list; ++i) {
    out[i] = storage_.Operand(node, i);
    if (out[i] == 0 && i < at->least) return nullptr;
  }
  for (uint32_t i = list + 1; i < at->count; ++i) {
    out[i] = storage_.Operand(node, count + i - at->count);
  }
  return FinishOp(at, record, admission);
}

// For kBind and kCall, which differ in where the step's code lies.
[[gnu::always_inline]] inline const Instruction* Search::Enter(const Instruction* at, Id value) {
  const bool is_call = at->kind == Do::kCall;
  const Instruction* const after = at + (is_call ? 1 : at->jump);
  if (const Id bound = bindings_.slots[at->out]; bound != kUnbound) {
    return bound == value ? after : nullptr;
  }
  Bind(at->out, value, at->step);
  if (at->count != 0) {
    bindings_.slots[at->count] = after - bindings_.program->code.instructions.data();
  }
  return at + (is_call ? at->jump : 1);
}

[[gnu::always_inline]] inline const Instruction* Search::Branch(const Instruction* at, Id value) {
  const OpFilter* const filters = &bindings_.program->code.filters[at->count];
  const OpId op = storage_[value].op;
  const bool may_hold_later = filters[1].MayHold(op);
  if (!filters[0].MayHold(op)) return may_hold_later ? at + at->jump : nullptr;
  if (may_hold_later) Offer(at + at->jump);
  return at + 1;
}

const Instruction* Search::StartElement(const Instruction* at, Id value) {
  Id* const slots = bindings_.slots;
  const std::vector<Home>& homes = bindings_.program->code.homes;
  for (Slot slot = at->out; slot < at->out + static_cast<Slot>(at->count); ++slot) {
    Bind(slot, slots[slot], kNoStep);
  }
  for (const StepId local : step(at->step).locals) {
    if (slots[homes[local].slot] != kUnbound) Bind(homes[local].slot, kUnbound, kNoStep);
  }
  Bind(homes[at->step].slot, value, at->step);
  ++slots[at->out];
  slots[at->out + 1] = choices_.size();
  return at + 1;
}

const Instruction* Search::NextOperand(const Instruction* at, Id node) {
  const uint32_t end = storage_[node].num_operands - at->least;
  const uint32_t first = bindings_.slots[at->out];
  if (at->jump > 1 && first < end) return StartElement(at, storage_.Operand(node, first));
  const Slot element = bindings_.program->code.homes[at->step].slot;
  for (uint32_t i = first; i < end; ++i) Bind(element, storage_.Operand(node, i), at->step);
  return at + at->jump;
}

const Instruction* Search::NextUser(const Instruction* at, Id value, UseId use) {
  for (; use != 0; use = storage_.use(use).next) {
    const Id user = storage_.use(use).user;
    if (user == 0) continue;
    // A node that uses the value twice is tried once.
    UseId first = storage_[user].operands;
    while (storage_.use(first).value != value) ++first;
    if (first != use) continue;
    if (storage_.use(use).next != 0) Offer(at, storage_.use(use).next);
    bindings_.slots[at->out] = user;
    return at + 1;
  }
  return nullptr;
}

bool Search::IsNewRoot(Id node) const {
  return std::ranges::none_of(bindings_.trail, [&](const Bindings::Entry& entry) {
    if (entry.value != node || entry.step == kNoStep) return false;
    const Step::Kind kind = step(entry.step).kind;
    return kind == Step::Kind::kOtherRoot || kind == Step::Kind::kTogether;
  });
}

// NOLINTBEGIN(misc-no-recursion): only into probes and bodies, as deep as the pattern nests them.
bool Search::MatchBody(const Step& step, Id value) {
  const Node node = storage_.Make<Node>(storage_.NodeOf(value));
  const std::vector<std::string>& keys = node.op().graph_attrs;
  const Graph* graph = storage_.module != nullptr && step.index < std::ssize(keys)
                           ? storage_.module->Find(node.attr(keys[step.index]).as_graph())
                           : nullptr;
  if (graph == nullptr || graph->num_outputs() == 0) return false;
  const Id output = graph->output(0).value.id();
  const Instruction* start = step.body->code.instructions.data();
  Search inner(graph->storage());
  inner.Reset(*step.body, output);
  // Only this result of its node counts.
  if (step.body->root_takes_any_result) inner.bindings_.slots[(start++)->out] = output;
  return inner.Run(start, 0);
}

const Instruction* Search::ExecuteRare(const Instruction* at, Id value, uint32_t state) {
  Id* const slots = bindings_.slots;
  switch (at->kind) {
    case Do::kResult:
      slots[at->out] = storage_.NodeOf(value);
      return step(at->step).index < 0 || storage_.ResultIndex(value) == at->count ? at + 1
                                                                                  : nullptr;
    case Do::kEachResult:
      if (state + 1 < storage_.NumResults(value)) Offer(at, state + 1);
      slots[at->out] = storage_.Result(value, state);
      return at + 1;
    case Do::kEachUser:
      looked_ = Looked::kFar;
      return NextUser(at, value, state != 0 ? state : storage_[value].first_use);
    case Do::kOtherRoot:
      if (!IsNewRoot(value)) return nullptr;
      Bind(at->out, value, at->step);
      return at + 1;
    case Do::kBody:
      looked_ = Looked::kFar;
      return MatchBody(step(at->step), value) ? at + 1 : nullptr;
    case Do::kRegion:
      looked_ = Looked::kFar;
      return FindRegion(at, storage_.NodeOf(value)) ? at + at->jump : nullptr;
    case Do::kNextInRegion: {
      const Id node = bindings_.trail[value - slots[at->out]].value;
      return node == 0 ? at + at->jump : StartElement(at, node);
    }
    default:
      choices_.truncate(value);
      return at + 1;
  }
}

[[gnu::always_inline]] inline const Instruction* Search::Execute(const Instruction* at) {
  Id* const slots = bindings_.slots;
  const Id value = slots[at->in];
  const auto next_if = [at](bool holds) { return holds ? at + 1 : nullptr; };
  switch (at->kind) {
    case Do::kOp:
      return MatchOp(at, value);
    case Do::kListOp:
      return MatchIrregularOp(at, value);
    case Do::kAnyOperands:
      return MatchAnyOperands(at, value);
    case Do::kSwap:
      std::swap(slots[at->out], slots[at->out + 1]);
      return at + 1;
    case Do::kPresent:
      return next_if(value != 0);
    case Do::kAbsent:
      return next_if(value == 0);
    case Do::kSame:
      return next_if(value == slots[at->out]);
    case Do::kTest:
      return Test(at, value);
    case Do::kBind:
    case Do::kCall:
      return Enter(at, value);
    case Do::kReturn:
      return &bindings_.program->code.instructions[value];
    case Do::kJump:
      return at + at->jump;
    case Do::kJumpIfAbsent:
      return at + (value == 0 ? at->jump : 1);
    case Do::kAlternative:
      return Branch(at, value);
    case Do::kStartList:
      slots[at->out] = at->count;
      return at + 1;
    case Do::kNextOperand:
      return NextOperand(at, value);
    default:
      return ExecuteRare(at, value, 0);
  }
}

bool Search::Run(const Instruction* at, uint32_t floor) {
  while (true) {
    uint32_t state = 0;
    if (at == nullptr) {
      if (choices_.size() == floor) return false;
      const Choice choice = choices_.pop();
      Unwind(choice.trail_size);
      at = choice.at;
      state = choice.state;
    }
    const Instruction* next = state != 0 ? ExecuteRare(at, bindings_.slots[at->in], state) : at;
    for (; next != nullptr; next = Execute(at)) {
      at = next;
      if (at->kind == Do::kDone) return true;
    }
    if (bindings_.program->code.explains) [[unlikely]]
      NoteFailure(*at);
    at = nullptr;
  }
}
// NOLINTEND(misc-no-recursion)

Escape Search::FindEscapeInFull() {
  bool is_plain = true;
  bindings_.ForEachPrivate([&](StepId, Id node) { is_plain &= IsPlainlyInside(storage_[node]); });
  if (is_plain) return {};
  covered_.clear();
  shared_.clear();
  bindings_.ForEach([&](StepId id, Id value) {
    if (step(id).covers) covered_.push_back(value);
    for (const StepId op : step(id).shares) shared_.emplace_back(op, storage_.NodeOf(value));
  });
  std::ranges::sort(covered_);
  std::ranges::sort(shared_);
  Escape escape;
  bindings_.ForEachPrivate([&](StepId id, Id node) {
    if (escape.node != 0 || node == bindings_.root() || IsPlainlyInside(storage_[node])) return;
    if (std::ranges::binary_search(shared_, std::pair(id, node))) return;
    storage_.AllUses(node, [&](UseId use) {
      if (!std::ranges::binary_search(covered_, storage_.use(use).user)) escape = {node, use};
      return escape.node == 0;
    });
  });
  return escape;
}

}  // namespace graft::internal
