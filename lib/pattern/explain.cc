#include "lib/pattern/explain.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "graft/ir/text.h"
#include "lib/support/strings.h"

namespace graft {
namespace internal {
namespace {

std::string AlsoUsed(const Storage& storage, Id value, Id user) {
  return Cat(LabelOf(storage, value), " is also ",
             user == 0 ? "an output of the graph" : "used by " + LabelOf(storage, user));
}

// "operand 1 of %7", or the value's own label.
std::string Subject(const Storage& storage, const Failure& failure) {
  if (failure.user == 0) return failure.value == 0 ? "an operand" : LabelOf(storage, failure.value);
  uint32_t index = 0;
  while (storage.Operand(failure.user, index) != failure.value) ++index;
  return Cat("operand ", index, " of ", LabelOf(storage, failure.user));
}

std::string KindOf(const Storage& storage, Id value) {
  if (value == 0) return "absent";
  if (storage[value].op == kInputOp) return "an input";
  if (storage[value].op == kConstantOp) return "a constant";
  const Id node = storage.NodeOf(value);
  const std::string& op = storage.op(storage[node].op).name;
  return storage.NumResults(node) > 1 ? Cat("result ", storage.ResultIndex(value), " of ", op) : op;
}

std::string KindWanted(const Step& step) {
  switch (step.kind) {
    case Step::Kind::kLeaf:
      return step.ops[0] == kInputOp ? "an input" : "a constant";
    case Step::Kind::kOp:
      return HeadToString(*step.term);
    case Step::Kind::kResult:
      return Cat("result ", step.index);
    case Step::Kind::kAbsent:
      return "absent";
    default:
      return "a value";
  }
}

std::string Reason(const Storage& storage, const Step& step, const Failure& failure) {
  const std::string label = LabelOf(storage, failure.value);
  switch (failure.fault) {
    case Fault::kOtherKind:
      return Cat(Subject(storage, failure), " is ", KindOf(storage, failure.value), ", not ",
                 KindWanted(step));
    case Fault::kOtherValue:
      return Cat(Subject(storage, failure), " is ", label, ", but the same handle is bound to ",
                 LabelOf(storage, failure.other));
    case Fault::kOperandCount:
      return Cat(label, " has ", storage[failure.value].num_operands, " operands");
    case Fault::kTest: {
      const Node node = storage.Make<Node>(storage.NodeOf(failure.value));
      const std::string actual =
          node.result().is_input() ? "it is " + ToString(node.type()) : ToString(node);
      return Cat(label, " is not ", step.term->what, ": ", actual);
    }
    case Fault::kBody:
      return Cat("the graph that ", label, " runs does not match");
    case Fault::kNoOtherRoot:
      return Cat("no further root was found through ", label);
    case Fault::kNoParent:
      return Cat("no operand of ", label, " leads to the parent");
    case Fault::kTwoParents:
      return Cat("the region starts at both ", label, " and ", LabelOf(storage, failure.other));
    case Fault::kOffPath:
      return Cat(label, " is ", KindOf(storage, failure.value), ", neither parent nor path");
    case Fault::kEscapes:
      return AlsoUsed(storage, failure.value, failure.other);
  }
  return {};
}

NearMiss MissAt(const Search& search, const Term& part, std::string reason, int progress) {
  const Node root = search.match().root();
  return {root, Label(root), ToString(part), std::move(reason), progress};
}

}  // namespace

int Search::Progress() const {
  return static_cast<int>(std::ranges::count_if(bindings_.trail, [&](const Bindings::Entry& entry) {
    return entry.step != kNoStep && step(entry.step).kind <= Step::Kind::kOp;
  }));
}

void Search::NoteFailure(const Instruction& failed) {
  using enum Instruction::Kind;
  Failure failure = {Fault::kOtherKind, failed.step, bindings_.slots[failed.in]};
  if (failed.kind == kRegion) return;  // It has told its own.
  if (failed.kind == kTest) failure.fault = Fault::kTest;
  if (failed.kind == kBody) failure.fault = Fault::kBody;
  if (failed.kind == kEachUser || failed.kind == kOtherRoot) failure.fault = Fault::kNoOtherRoot;
  if (failed.kind == kBind || failed.kind == kCall) {
    failure.fault = Fault::kOtherValue;
    failure.other = bindings_.slots[failed.out];
  }
  if (failed.kind <= kListOp &&
      step(failed.step).Admits(storage_[failure.value].op) != Admission::kRefused) {
    failure.fault = Fault::kOperandCount;
  }
  NoteFailure(failure);
}

void Search::NoteFailure(Failure failure) {
  if (probes_ > 0) return;
  const bool just_bound =
      failure.fault == Fault::kOtherKind && step(failure.step).kind <= Step::Kind::kOp;
  failure.progress = Progress() - (just_bound ? 1 : 0);
  if (failure.progress <= failure_.progress) return;
  bindings_.ForEach([&](StepId id, Id node) {
    if (step(id).kind != Step::Kind::kOp || id == failure.step) return;
    for (uint32_t i = 0; i < storage_[node].num_operands; ++i) {
      if (storage_.Operand(node, i) == failure.value) failure.user = node;
    }
  });
  failure_ = failure;
}

std::optional<NearMiss> ExplainFailure(Search& search) {
  const Failure failure = search.TakeFurthestFailure();
  if (failure.progress <= 0) return std::nullopt;
  const Step& step = search.bindings().program->steps[failure.step];
  return MissAt(search, *step.term, Reason(*search.bindings().storage, step, failure),
                failure.progress);
}

NearMiss ExplainRefusal(const Search& search, std::string reason) {
  // A whole binding is nearer than any failure, even one in a longer alternative.
  const Program& program = *search.bindings().program;
  return MissAt(search, *program.pattern, std::move(reason),
                std::max(search.Progress(), static_cast<int>(program.steps.size())) + 1);
}

std::string DescribeEscape(const Storage& storage, Escape escape) {
  return AlsoUsed(storage, storage.use(escape.use).value, storage.use(escape.use).user);
}

void SortNearestFirst(std::vector<NearMiss>& misses) {
  std::multimap<int, NearMiss, std::greater<>> sorted;
  for (NearMiss& miss : misses) sorted.emplace(miss.progress, std::move(miss));
  misses.clear();
  for (auto& [progress, miss] : sorted) misses.push_back(std::move(miss));
}

}  // namespace internal

std::string ToString(const NearMiss& miss) {
  return Cat("at ", miss.where, ": ", miss.reason, " (matching ", miss.part, ")");
}

}  // namespace graft
