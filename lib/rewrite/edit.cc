// The methods of `Edit` that change what is there.

#include "graft/rewrite/edit.h"

#include <optional>
#include <string>
#include <utility>

#include "lib/ir/verify.h"
#include "lib/rewrite/draft.h"
#include "lib/rewrite/edit_checks.h"

namespace graft {
namespace {

using internal::Action;
using internal::Draft;
using internal::Id;
using internal::Storage;
using Kind = Action::Kind;

constexpr uint16_t kNotOneResult = internal::Record::kNoResults | internal::Record::kManyResults;

uint32_t AddEntry(Draft& draft, Draft::Entry entry) {
  draft.has_rest = true;
  draft.entries.push_back(std::move(entry));
  return static_cast<uint32_t>(draft.entries.size() - 1);
}

// Like `Resolve`, for what must be part of the graph already.
[[gnu::always_inline]] inline Id ResolveOld(Draft& draft, const internal::Handle& handle,
                                            const char* role) {
  const Id id = Resolve(draft, handle, role);
  if (!draft.IsStaged(id)) return id;
  Refuse(draft, role, ", ", LabelOf(draft.storage, id), ", is new in this edit");
  return 0;
}

[[gnu::cold, gnu::noinline]] Id RefuseToChange(Draft& draft, Node node) {
  if (Resolve(draft, node, "the node to change") != 0)
    Refuse(draft, Label(node), " is not an operator");
  return 0;
}

[[gnu::always_inline]] inline Id ResolveOperator(Draft& draft, Node node) {
  return draft.storage.Owns(node) && draft.storage[node.id()].is_operator()
             ? node.id()
             : RefuseToChange(draft, node);
}

[[gnu::always_inline]] inline void StageSetting(Draft& draft, Node node,
                                                internal::AttrsId setting) {
  const Id id = ResolveOperator(draft, node);
  if (id == 0) return;
  if (draft.IsStaged(id)) [[unlikely]]
    draft.storage[id].payload = draft.WithSetting(id, setting);
  draft.Add({Kind::kSetAttr, id, 0, setting});
}

bool CheckOutputIndex(Draft& draft, int index) {
  if (index >= 0 && index < std::ssize(draft.storage.outputs)) return true;
  Refuse(draft, "the graph has no output ", index);
  return false;
}

// A new value takes from the old one what its own type leaves open.
[[gnu::noinline]] void ReconcileTypes(Draft& draft, Id old, Id replacement) {
  Storage& storage = draft.storage;
  const Type& was = storage.TypeOf(old);
  const Type& is = storage.TypeOf(replacement);
  const bool is_new = draft.IsStaged(replacement);
  const std::optional<Type> both = Unify(is, was);
  const auto keeps = [&](bool had, bool has) { return had == has || (is_new && had); };
  const bool keeps_elements = (keeps(was.is_quantized(), is.is_quantized()) &&
                               keeps(!was.host_data().empty(), !is.host_data().empty())) ||
                              was.dtype() == DType::kUnknown;
  if (!both || !keeps_elements) {
    Refuse(draft, LabelOf(storage, old), " is ", ToString(was), ", and cannot be replaced by ",
           LabelOf(storage, replacement), ", which is ", ToString(is));
  } else if (is_new && storage[replacement].op == internal::kConstantOp) {
    if (*both != is) storage.SetTensor(replacement, storage.TensorOf(replacement).WithType(*both));
  } else if (is_new) {
    storage[replacement].type = storage.InternType(*both);
  }
}

// The heir must be staged.
[[gnu::always_inline]] inline void Succeed(Draft& draft, Id heir, Id old) {
  draft.storage[heir].span.Merge(draft.storage[old].span);
  if (Id& original = draft.NewNodeOf(heir).original; original == 0) original = old;
}

void NoteOriginal(Draft& draft, Id replacement, Id old) {
  if (draft.IsStaged(replacement))
    Succeed(draft, draft.storage.NodeOf(replacement), draft.storage.NodeOf(old));
}

// `old` is a result of `node`.
[[gnu::always_inline]] inline void StageAlike(Draft& draft, Id node, Id old, Id value,
                                              uint32_t retire) {
  const Storage& storage = draft.storage;
  const Id producer = storage.NodeOf(value);
  const bool is_new = storage[producer].has(internal::Record::kStaged);
  const bool differs = !is_new || storage[value].op != storage[old].op;
  if (differs && (retire != 0 || storage[old].first_use != 0)) draft.is_change = true;
  if (is_new) Succeed(draft, producer, node);
  draft.Add({Kind::kReplace, old, value, retire});
}

void StageReplace(Draft& draft, Id old, Id value, uint32_t retire = 0) {
  if (old == 0 || value == 0 || value == old) return;
  if (draft.storage[old].type != draft.storage[value].type) ReconcileTypes(draft, old, value);
  StageAlike(draft, draft.storage.NodeOf(old), old, value, retire);
}

// For a node that was there before the edit, with one result of the same type as another value.
[[gnu::always_inline]] inline bool ReplaceAlike(Draft& draft, Node old,
                                                const internal::Handle& replacement,
                                                uint16_t unwanted) {
  using internal::Record;
  const Storage& storage = draft.storage;
  if (!storage.Owns(old) || !storage.Owns(replacement) || old.id() == replacement.id()) [[unlikely]]
    return false;
  const Record& was = storage[old.id()];
  const Record& is = storage[replacement.id()];
  if (was.has(kNotOneResult | Record::kStaged) || is.has(unwanted) || was.type != is.type)
      [[unlikely]]
    return false;
  StageAlike(draft, old.id(), old.id(), replacement.id(), Action::kAndRetire);
  return true;
}

[[gnu::noinline]] Outcome ReplaceByValue(Edit& edit, Node old, Value replacement) {
  return edit.Replace(old, ValueSpan({replacement}));
}

[[gnu::noinline]] Outcome ReplaceByResults(Edit& edit, Draft& draft, Node old, Node replacement) {
  const Id id = Resolve(draft, replacement, "the replacement");
  if (id == 0 || replacement == old) return Accept();
  if (old.num_results() == 1 && replacement.num_results() > 1)
    return edit.Replace(old, replacement.result());
  NoteOriginal(draft, id, draft.storage.IdOf(old));
  return edit.Replace(old, replacement.results());
}

Value StageInput(Draft& draft, const Type& type) {
  if (!Check(draft, internal::VerifyType(type))) return {};
  const Id input = draft.storage.NewNode(draft.storage.op(internal::kInputOp), 0);
  draft.Stage(input);
  draft.storage[input].type = draft.storage.InternType(type);
  return draft.storage.Make<Value>(input);
}

void StageRemoveInput(Draft& draft, Value input, Value successor) {
  const Id id = ResolveOld(draft, input, "the input");
  if (id != 0 && !input.is_input()) Refuse(draft, Label(input), " is not an input");
  draft.Add({Kind::kRemoveInput, id, successor.id()});
}

}  // namespace

const Graph& Edit::graph() const {
  draft_.has_looked_far = true;
  return *draft_.storage.graph;
}

Context& Edit::context() const {
  draft_.has_looked_far = true;
  return draft_.context;
}
const absl::Status& Edit::status() const { return draft_.status; }

void Edit::Abandon(std::string_view reason) { Check(draft_, absl::CancelledError(ToAbsl(reason))); }

Outcome Edit::Replace(Value old, Value replacement) {
  const Id id = ResolveOld(draft_, old, "the value to replace");
  StageReplace(draft_, id, Resolve(draft_, replacement, "the replacement"));
  return Accept();
}

Outcome Edit::Replace(Node old, Value replacement) {
  return ReplaceAlike(draft_, old, replacement, 0) ? Accept()
                                                   : ReplaceByValue(*this, old, replacement);
}

Outcome Edit::Replace(Node old, Node replacement) {
  return ReplaceAlike(draft_, old, replacement, kNotOneResult)
             ? Accept()
             : ReplaceByResults(*this, draft_, old, replacement);
}

Outcome Edit::Replace(Node old, ValueSpan replacements) {
  const Storage& storage = draft_.storage;
  const Id node = ResolveOld(draft_, old, "the node to replace");
  if (storage.NumResults(node) != replacements.size()) {
    Refuse(draft_, Label(old), " has ", old.num_results(), " results, but there are ",
           replacements.size(), " replacements");
    return Accept();
  }
  if (replacements.size() == 1 && replacements[0] != Value()) {
    StageReplace(draft_, node, Resolve(draft_, replacements[0], "the replacement"),
                 Action::kAndRetire);
    return Accept();
  }
  bool stays = false;
  for (uint32_t i = 0; i < replacements.size(); ++i) {
    const Id result = storage.Result(node, i);
    if (replacements[i] == Value() && storage[result].first_use == 0) continue;
    StageReplace(draft_, result, Resolve(draft_, replacements[i], "the replacement"));
    stays = stays || replacements[i].id() == result;
  }
  if (!stays) draft_.Add({Kind::kRetire, node});
  return Accept();
}

Outcome Edit::Erase(Node node) {
  const Id id = ResolveOld(draft_, node, "the node to erase");
  if (node.result().is_input()) Refuse(draft_, Label(node), " is an input; use RemoveInput");
  draft_.Add({Kind::kErase, id});
  return Accept();
}

void Edit::SetOperand(Node node, int index, Value value) {
  const Id id = ResolveOperator(draft_, node);
  const Id operand = value != Value() ? Resolve(draft_, value, "the operand") : 0;
  if (index < 0 || index >= node.num_operands()) {
    Refuse(draft_, Label(node), " has no operand ", index);
  }
  if (!draft_.status.ok()) return;
  if (value.is_constant() && node.operand(index).is_constant() && !draft_.IsStaged(id)) {
    NoteOriginal(draft_, operand, node.operand(index).id());
  }
  if (draft_.IsStaged(id)) draft_.storage.use(draft_.storage[id].operands + index).value = operand;
  draft_.Add({Kind::kSetOperand, id, operand, static_cast<uint32_t>(index)});
}

void Edit::SetAttr(Node node, std::string_view key, Attr value) {
  StageSetting(draft_, node, draft_.InternSetting(key, std::move(value)));
}

void Edit::SetText(Node node, std::string_view key, std::string_view text) {
  StageSetting(draft_, node, draft_.InternSetting(key, text));
}

void Edit::SetType(Value value, const Type& type) {
  const Id id = Resolve(draft_, value, "the value to retype");
  if (value.is_constant()) Refuse(draft_, Label(value), " is a constant, and cannot be retyped");
  if (!draft_.status.ok() || !Check(draft_, internal::VerifyType(type))) return;
  const internal::TypeId type_id = draft_.storage.InternType(type);
  if (draft_.IsStaged(id)) draft_.storage[id].type = type_id;
  draft_.Add({Kind::kSetType, id, 0, type_id});
}

void Edit::SetName(Value value, std::string_view name) {
  const Id id = Resolve(draft_, value, "the value to name");
  if (draft_.IsStaged(id)) {
    draft_.storage.graph->SetName(value, name);
  } else {
    draft_.Add({Kind::kSetName, id, 0, AddEntry(draft_, {.name = std::string(name)})});
  }
}

void Edit::SetAnnotations(Value value, const Attrs& annotations) {
  const Id id = Resolve(draft_, value, "the value to annotate");
  if (draft_.IsStaged(id)) {
    draft_.storage.SetAnnotations(id, annotations);
  } else {
    draft_.Add({Kind::kSetAnnotations, id, 0, AddEntry(draft_, {.attrs = annotations})});
  }
}

Value Edit::AddInput(const Type& type, std::string_view name) {
  const Value input = StageInput(draft_, type);
  SetName(input, name);
  draft_.Add({Kind::kAddInput, 0, input.id()});
  return input;
}

void Edit::RemoveInput(Value input) { StageRemoveInput(draft_, input, {}); }

Value Edit::ReplaceInput(Value input, const Type& type) {
  const Value successor = StageInput(draft_, type);
  SetName(successor, input.name());
  SetAnnotations(successor, input.annotations());
  StageRemoveInput(draft_, input, successor);
  if (draft_.status.ok()) NoteOriginal(draft_, successor.id(), input.id());
  return successor;
}

void Edit::AddOutput(const Output& output) {
  draft_.Add({Kind::kAddOutput, 0, Resolve(draft_, output.value, "the output"),
              AddEntry(draft_, {output.name, output.annotations})});
}

void Edit::SetOutput(int index, Value value) {
  if (!CheckOutputIndex(draft_, index)) return;
  draft_.Add(
      {Kind::kSetOutput, 0, Resolve(draft_, value, "the output"), static_cast<uint32_t>(index)});
}

void Edit::RemoveOutput(int index) {
  if (!CheckOutputIndex(draft_, index)) return;
  draft_.Add({Kind::kRemoveOutput, 0, 0, static_cast<uint32_t>(index)});
}

}  // namespace graft
