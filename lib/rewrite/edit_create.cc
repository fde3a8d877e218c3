// The methods of `Edit` that create nodes and graphs.

#include <optional>
#include <utility>
#include <vector>

#include "graft/ir/analysis.h"
#include "graft/ir/module.h"
#include "graft/ir/status.h"
#include "graft/rewrite/edit.h"
#include "lib/ir/verify.h"
#include "lib/rewrite/copy.h"
#include "lib/rewrite/draft.h"
#include "lib/rewrite/edit_checks.h"

namespace graft {
namespace {

using internal::Draft;
using internal::Id;
using internal::OpEntry;
using internal::OpId;
using internal::Storage;
using Question = internal::Inference::Question;

// For the operands of a staged operator, of which some are missing. False if that is refused.
[[gnu::noinline]] bool CheckOperands(Draft& draft, Id node, ValueSpan operands) {
  for (const Value& operand : operands) {
    if (operand != Value()) Resolve(draft, operand, "an operand");
  }
  return draft.status.ok() && Check(draft, CheckArity(draft.storage, node));
}

// A staged operator without results yet, or 0 if it is refused.
[[gnu::always_inline]] inline Id StageOperator(Draft& draft, const OpEntry& op, ValueSpan operands,
                                               internal::AttrsId attrs) {
  Storage& storage = draft.storage;
  const Id node = storage.NewNode(op, static_cast<uint32_t>(operands.size()));
  storage[node].payload = attrs;
  internal::UseRecord* use = &storage.use(storage[node].operands);
  bool is_complete =
      std::ssize(operands) >= op.min_operands && std::ssize(operands) <= op.max_operands;
  for (const Value& operand : operands) {
    use->user = node;
    if (storage.Owns(operand)) [[likely]] {
      storage[(use++)->value = operand.id()].NoteUser();
    } else {
      (use++)->value = 0;
      is_complete = false;
    }
  }
  draft.Stage(node);
  return (is_complete && draft.status.ok()) || CheckOperands(draft, node, operands) ? node : 0;
}

[[gnu::always_inline]] inline Id StageOperator(Draft& draft, std::string_view name,
                                               ValueSpan operands, const Attrs& attrs) {
  const OpEntry& op = draft.storage.InternOp(name);
  if (op.id >= internal::kFirstOperator) [[likely]]
    return StageOperator(draft, op, operands, draft.storage.InternAttrs(op.id, attrs));
  Refuse(draft, "an operator cannot be named \"", std::string_view(name), "\"");
  return 0;
}

const OpDef& OpOf(const Draft& draft, Id node) { return draft.storage.op(draft.storage[node].op); }

Node Finish(Draft& draft, Id node, std::span<const Type> results) {
  SetResults(draft.storage, node, results);
  return draft.storage.Make<Node>(node);
}

[[gnu::cold]] Node RefuseOperator(Draft& draft, Id node, const absl::Status& why) {
  Check(draft, Within(why, "the new ", OpOf(draft, node).name));
  return {};
}

// Whether the type rule's answer was at hand. If so, the node has its result.
[[gnu::always_inline]] inline bool FinishKnown(Draft& draft, Id node, Question question,
                                               internal::TypeId given) {
  draft.storage[node].type = draft.inference.Recall(draft.storage, node, question, given);
  return draft.storage[node].type != 0;
}

Node FinishStated(Draft& draft, Id node, std::span<const Type> stated) {
  if (node == 0) return {};
  absl::Status status;
  for (const Type& type : stated) status.Update(internal::VerifyType(type));
  if (!status.ok()) return RefuseOperator(draft, node, status);
  const bool is_single = stated.size() == 1;
  if (is_single &&
      FinishKnown(draft, node, Question::kRefine, draft.storage.InternType(stated[0]))) {
    return draft.storage.Make<Node>(node);
  }
  Types types(stated.begin(), stated.end());
  status = draft.inference.Refine(draft.storage, node, types);
  if (!status.ok()) return RefuseOperator(draft, node, status);
  SetResults(draft.storage, node, types);
  if (is_single) draft.inference.Remember(draft.storage, node);
  return draft.storage.Make<Node>(node);
}

[[gnu::noinline]] internal::AttrsId Changed(Storage& storage, Id node, const Attrs& changes) {
  return storage.InternAttrs(storage[node].op, storage.AttrsOf(node).With(changes));
}

[[gnu::cold, gnu::noinline]] Id RefuseToClone(Draft& draft, Node node) {
  if (Resolve(draft, node, "the node to clone") != 0)
    Refuse(draft, Label(node), " cannot be cloned, as it is not an operator");
  return 0;
}

[[gnu::always_inline]] inline Id StageClone(Draft& draft, Node node, ValueSpan operands,
                                            const Attrs& changes) {
  Storage& storage = draft.storage;
  const Id original = node.id();
  if (!storage.Owns(node) || !storage[original].is_operator()) return RefuseToClone(draft, node);
  const internal::AttrsId attrs =
      changes.empty() ? storage[original].payload : Changed(storage, original, changes);
  const Id clone = StageOperator(draft, storage.op(storage[original].op), operands, attrs);
  if (clone == 0) return 0;
  storage[clone].span = storage[original].span;
  const bool is_new = storage[original].has(internal::Record::kStaged);
  draft.nodes.back() = {clone, is_new ? draft.NewNodeOf(original).original : original, true};
  return clone;
}

[[gnu::noinline]] Node FinishOp(Draft& draft, Id node) {
  if (draft.storage[node].op >= internal::kFirstOpaqueOp) {
    return RefuseOperator(
        draft, node,
        Invalid("it is not registered, so its results must be given unless its name is misspelt"));
  }
  if (!OpOf(draft, node).infer) return draft.storage.Make<Node>(node);
  const absl::Status status = draft.inference.InferAnew(draft.storage, node);
  return status.ok() ? draft.storage.Make<Node>(node) : RefuseOperator(draft, node, status);
}

bool HaveSameOperandTypes(const Storage& storage, Id a, Id b) {
  for (uint32_t i = 0; i < std::max(storage[a].num_operands, storage[b].num_operands); ++i) {
    if (storage[storage.Operand(a, i)].type != storage[storage.Operand(b, i)].type) return false;
  }
  return true;
}

[[gnu::noinline]] Node FinishClone(Draft& draft, Id clone, Node node) {
  const Types old_types = ResultTypes(draft.storage, node.id());
  if (!node.op().infer) return Finish(draft, clone, old_types);

  Types elements = old_types;
  for (Type& type : elements) type = type.WithShape(Shape::Unranked());
  const absl::Status status = draft.inference.Run(draft.storage, clone, elements);
  if (!status.ok()) {
    // What the type rule cannot follow in the original is no fault of the edit.
    const bool is_as_before =
        HaveSameOperandTypes(draft.storage, node.id(), clone) && !InferTypes(node).ok();
    return is_as_before ? Finish(draft, clone, old_types) : RefuseOperator(draft, clone, status);
  }
  Types& types = draft.inference.results();
  for (size_t i = 0; i < std::min(types.size(), elements.size()); ++i) {
    const std::optional<Type> kept = Unify(types[i], elements[i]);
    if (kept && internal::VerifyType(*kept).ok()) types[i] = *kept;
  }
  SetResults(draft.storage, clone, types);
  if (old_types.size() == 1) draft.inference.Remember(draft.storage, clone);
  return draft.storage.Make<Node>(clone);
}

}  // namespace

ConstantValue Edit::Constant(Tensor tensor) {
  Storage& storage = draft_.storage;
  const bool is_well_formed = tensor.is_well_formed();
  const Id node = storage.NewConstant(std::move(tensor));
  draft_.Stage(node);
  if (!is_well_formed || storage[node].type != draft_.verified_type) {
    if (!Check(draft_, internal::VerifyTensor(storage.TensorOf(node)))) return {};
    draft_.verified_type = storage[node].type;
  }
  return storage.Make<ConstantValue>(node);
}

Node Edit::Op(std::string_view name, ValueSpan operands, const Attrs& attrs) {
  const Id node = StageOperator(draft_, name, operands, attrs);
  if (node == 0) return {};
  return FinishKnown(draft_, node, Question::kInfer, 0) ? draft_.storage.Make<Node>(node)
                                                        : FinishOp(draft_, node);
}

Node Edit::Op(std::string_view name, ValueSpan operands, const Attrs& attrs, const Type& result) {
  return Op(name, operands, attrs, std::span(&result, 1));
}

Node Edit::Op(std::string_view name, ValueSpan operands, const Attrs& attrs,
              std::span<const Type> results) {
  return FinishStated(draft_, StageOperator(draft_, name, operands, attrs), results);
}

Node Edit::Clone(Node node, ValueSpan operands, const Attrs& changes) {
  if (draft_.storage[draft_.storage.IdOf(node)].op == internal::kConstantOp) [[unlikely]] {
    return Constant(draft_.storage.TensorOf(node.id())).node();
  }
  const Id clone = StageClone(draft_, node, operands, changes);
  if (clone == 0) return {};
  const Storage& storage = draft_.storage;
  if (storage.NumResults(node.id()) == 1 &&
      FinishKnown(draft_, clone, Question::kClone, storage[node.id()].type)) {
    return storage.Make<Node>(clone);
  }
  return FinishClone(draft_, clone, node);
}

Node Edit::Clone(Node node, ValueSpan operands, const Attrs& changes,
                 std::span<const Type> results) {
  return FinishStated(draft_, StageClone(draft_, node, operands, changes), results);
}

GraphRef Edit::AddGraph(std::unique_ptr<Graph> graph) {
  Storage& storage = draft_.storage;
  if (storage.module == nullptr) {
    Refuse(draft_, "a graph can be added only to a module, and this graph is in none");
  } else if (graph == nullptr || &graph->storage().table() != &storage.table()) {
    Refuse(draft_, "the graph to add is null, or was made with another registry");
  } else if (Check(draft_, Verify(*graph))) {
    draft_.has_rest = true;
    return draft_.graphs.emplace_back(storage.module->AddGraph(std::move(graph)));
  }
  return {};
}

Values Edit::Inline(const Graph& callee, ValueSpan operands) {
  if (callee.num_inputs() != std::ssize(operands)) {
    Refuse(draft_, "the graph to inline takes ", callee.num_inputs(), " inputs, not ",
           operands.size());
    return Values(callee.num_outputs());
  }
  std::vector<Value> known(callee.id_limit());
  for (int i = 0; i < callee.num_inputs(); ++i) {
    const Value input = callee.input(i);
    if (Resolve(draft_, operands[i], "an operand") == 0) return Values(callee.num_outputs());
    if (!Unify(operands[i].type(), input.type())) {
      Refuse(draft_, "input ", i, " of the graph to inline is ", ToString(input.type()), ", but ",
             Label(operands[i]), " is ", ToString(operands[i].type()));
    }
    known[input.id()] = operands[i];
  }
  return internal::InlineInto(*this, callee, std::move(known));
}

Values internal::InlineInto(Edit& edit, const Graph& callee, std::vector<Value> known) {
  Draft& draft = edit.draft();
  draft.has_rest = draft.has_inlined = true;
  const auto adopt = [&](Node original, Node copy) {
    if (!copy) return;
    draft.storage[copy.id()].span = draft.storage.InternSpan(original.span());
    if (original.host_id() != 0) draft.storage.SetHostId(copy.id(), original.host_id());
    draft.NewNodeOf(copy.id()).is_clone = true;
    for (int i = 0; i < original.num_results(); ++i) {
      known[original.result(i).id()] = copy.result(i);
      edit.SetName(copy.result(i), original.result(i).name());
      edit.SetAnnotations(copy.result(i), original.result(i).annotations());
    }
  };
  for (const ConstantValue constant : callee.constants()) {
    if (!known[constant.id()]) adopt(constant.node(), edit.Constant(constant.tensor()).node());
  }
  Values outputs(callee.num_outputs());
  for (const Node node : callee.operators()) {
    Values arguments = node.operands();
    for (Value& argument : arguments) argument = known[argument.id()];
    const Id copy = StageOperator(draft, node.op().name, arguments, node.attrs());
    if (copy == 0) return outputs;
    adopt(node, Finish(draft, copy, ResultTypes(callee.storage(), node.id())));
  }
  for (int i = 0; i < callee.num_outputs(); ++i) outputs[i] = known[callee.output(i).value.id()];
  return outputs;
}

}  // namespace graft
