#include "graft/ir/node.h"

#include <algorithm>

#include "lib/ir/empty.h"
#include "lib/ir/spelling.h"
#include "lib/ir/storage.h"
#include "lib/support/strings.h"

namespace graft {

using internal::Empty;
using internal::Id;

namespace {

// `is_alive`, with which every accessor begins.
[[gnu::always_inline]] inline bool Lives(const internal::Storage* storage,
                                         const internal::Handle& handle) {
  return storage != nullptr && storage->Owns(handle);
}

[[gnu::noinline]] const Attr& CheckedDefault(const internal::Storage& storage, const OpDef& op,
                                             std::string_view key) {
  const Attr& value = op.defaults[key];
  if (value.is_none() && !op.is_attr_name(key)) {
    storage.ReportMistake(
        Invalid("neither ", op.name, " nor any operator like it has an attribute ", key));
  }
  return value;
}

}  // namespace

bool internal::Handle::is_alive() const { return Lives(storage_, *this); }
const Graph& internal::Handle::graph() const { return *storage_->graph; }

const Type& Value::type() const {
  return Lives(storage_, *this) ? storage_->TypeOf(id_) : Empty<Type>();
}
Node Value::node() const {
  return Lives(storage_, *this) ? storage_->Make<Node>(storage_->NodeOf(id_)) : Node();
}
int Value::result_index() const {
  return Lives(storage_, *this) ? static_cast<int>(storage_->ResultIndex(id_)) : 0;
}
bool Value::is_input() const {
  return Lives(storage_, *this) && (*storage_)[id_].op == internal::kInputOp;
}
bool Value::is_constant() const {
  return Lives(storage_, *this) && (*storage_)[id_].op == internal::kConstantOp;
}
const Tensor* Value::constant() const {
  return Lives(storage_, *this) ? storage_->DataOf(id_) : nullptr;
}

Uses Value::uses() const {
  Uses uses;
  uses.first_.storage_ = storage_;
  uses.first_.use_ = Lives(storage_, *this) ? (*storage_)[id_].first_use : 0;
  return uses;
}

bool Value::has_uses() const { return Lives(storage_, *this) && (*storage_)[id_].first_use != 0; }
bool Value::has_one_use() const { return Lives(storage_, *this) && storage_->HasOneUse(id_); }

bool Value::is_output() const {
  for (auto at = uses().first_.use_; at != 0; at = storage_->use(at).next) {
    if (storage_->use(at).user == 0) return true;
  }
  return false;
}

std::string_view Value::name() const {
  return Lives(storage_, *this) ? std::string_view(storage_->DetailsOf(id_).name)
                                : std::string_view();
}

const Attrs& Value::annotations() const {
  return Lives(storage_, *this) ? storage_->attrs(storage_->DetailsOf(id_).annotations)
                                : Empty<Attrs>();
}

const Tensor& ConstantValue::tensor() const {
  return Lives(storage_, *this) ? storage_->TensorOf(id_) : Empty<Tensor>();
}

const OpDef& Node::op() const {
  return Lives(storage_, *this) ? storage_->op((*storage_)[id_].op) : Empty<OpDef>();
}
bool Node::is_operator() const { return Lives(storage_, *this) && (*storage_)[id_].is_operator(); }
bool Node::has_effects() const { return Lives(storage_, *this) && storage_->HasEffects(id_); }

int Node::num_operands() const {
  return Lives(storage_, *this) ? static_cast<int>((*storage_)[id_].num_operands) : 0;
}

Value Node::operand(int index) const {
  return Lives(storage_, *this) ? storage_->Make<Value>(storage_->Operand(id_, index)) : Value();
}

Values Node::operands() const {
  std::span<const internal::UseRecord> uses;
  if (Lives(storage_, *this)) uses = storage_->OperandsOf(id_);
  Values values(uses.size());
  std::ranges::transform(uses, values.begin(), [&](const internal::UseRecord& use) {
    return storage_->Make<Value>(use.value);
  });
  return values;
}

int Node::num_results() const {
  return Lives(storage_, *this) ? static_cast<int>(storage_->NumResults(id_)) : 0;
}

Value Node::result(int index) const {
  if (!Lives(storage_, *this)) return {};
  if (index == 0 && !(*storage_)[id_].has(internal::Record::kNoResults)) [[likely]]
    return internal::Storage::As<Value>(*this);
  if (static_cast<uint32_t>(index) >= storage_->NumResults(id_)) return {};
  return storage_->Make<Value>(storage_->Result(id_, index));
}

Values Node::results() const {
  const int count = num_results();
  if (count == 1) return {internal::Storage::As<Value>(*this)};
  Values values;
  for (int i = 0; i < count; ++i) {
    values.push_back(storage_->Make<Value>(storage_->Result(id_, i)));
  }
  return values;
}

const Attrs& Node::attrs() const {
  return Lives(storage_, *this) ? storage_->AttrsOf(id_) : Empty<Attrs>();
}

const Attr& Node::attr(std::string_view key) const {
  if (!Lives(storage_, *this)) return Empty<Attr>();
  if (const Attr* own = storage_->AttrsOf(id_).Find(key)) return *own;
  const OpDef& def = storage_->op((*storage_)[id_].op);
  if (def.is_attr_name != nullptr) [[unlikely]]
    return CheckedDefault(*storage_, def, key);
  return def.defaults[key];
}

Span Node::span() const { return Lives(storage_, *this) ? storage_->SpanOf(id_) : Span(); }
uint64_t Node::host_id() const { return Lives(storage_, *this) ? storage_->HostIdOf(id_) : 0; }

bool Node::is_before(Node other) const {
  return Lives(storage_, *this) && storage_->IdOf(other) != 0 &&
         (*storage_)[id_].order < (*storage_)[other.id_].order;
}

Use Uses::Iterator::operator*() const {
  const Id user = storage_->use(use_).user;
  if (user == 0) return {.index = storage_->OutputIndex(use_)};
  return {storage_->Make<Node>(user), static_cast<int>(use_ - (*storage_)[user].operands)};
}

Uses::Iterator& Uses::Iterator::operator++() {
  use_ = storage_->use(use_).next;
  return *this;
}

std::string Label(Value value) {
  if (!value) return "_";
  return value.name().empty() ? Cat("%", value.id()) : "%" + internal::WordOrQuoted(value.name());
}

std::string Label(Node node) {
  return node.num_results() > 0 || !node ? Label(node.result()) : Cat("%", node.id());
}

}  // namespace graft
