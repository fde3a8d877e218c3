#include "lib/tflite/stored_shapes.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "graft/ir/limits.h"
#include "graft/tflite/tflite.h"
#include "lib/ir/call_view.h"

namespace graft::tflite {
namespace {

// The reader gives every operator a span. What a rewrite made has one too, but no name.
bool IsFromAFile(Node node) {
  const Value value = node.result();
  return !node.span().first.name.empty() && !(value.name().empty() && value.annotations().empty());
}

}  // namespace

Dims AnnotatedDims(const Shape& shape, const Attrs& annotations) {
  Dims dims = shape.dims();
  const std::span<const int64_t> stored = annotations[kStoredShape].as_ints();
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == kDynamic) dims[i] = stored.size() == dims.size() ? stored[i] : 1;
  }
  return dims;
}

const Type* StoredShapes::Annotated(Value value) {
  if (value.shape().is_static() || !value.shape().has_rank()) return nullptr;
  return Keep(value.type().WithShape(AnnotatedDims(value.shape(), value.annotations())));
}

// Null unless the inferred shape is one that the file can state for such a value.
const Type* StoredShapes::Checked(const Type& stated, const Type& inferred) {
  const Shape& shape = inferred.shape();
  const auto fits = [](int64_t dim) { return dim > 0 && std::in_range<int32_t>(dim); };
  const bool is_good = shape.has_rank() && std::ranges::all_of(shape.dims(), fits) &&
                       shape.num_elements() > 0 && shape.num_elements() <= kMaxElements &&
                       Unify(shape, stated.shape());
  return is_good ? Keep(stated.WithShape(shape)) : nullptr;
}

StoredShapes::StoredShapes(const Graph& graph) : concrete_(graph.id_limit()) {
  for (const Value input : graph.inputs()) concrete_[input.id()] = Annotated(input);
  const internal::Storage& storage = graph.storage();
  internal::CallView view(storage);
  // Equal types and attributes have one address, so few questions are new.
  absl::flat_hash_map<absl::InlinedVector<const void*, 6>, const Type*> answers;
  absl::InlinedVector<const void*, 6> question;
  for (internal::Id id = storage.operators.first; id != 0; id = storage[id].next) {
    const bool has_one_result = storage.NumResults(id) == 1;
    if (has_one_result && storage.TypeOf(id).shape().is_static()) continue;
    if (!storage.is_edited && IsFromAFile(storage.Make<Node>(id))) {
      for (const Value result : storage.Make<Node>(id).results()) {
        concrete_[result.id()] = Annotated(result);
      }
      continue;
    }
    const std::span<const internal::UseRecord> uses = storage.OperandsOf(id);
    const OpDef& op = storage.op(storage[id].op);
    question = {&op, &storage.AttrsOf(id), &storage.TypeOf(id)};
    for (const internal::UseRecord& use : uses) {
      const void* known = op.has(Trait::kElementwise) ? nullptr : storage.DataOf(use.value);
      if (known == nullptr) known = concrete_[use.value];
      question.push_back(known != nullptr ? known : &storage.TypeOf(use.value));
    }
    const Type*& answer = answers[question];
    if (has_one_result && answer != nullptr) {
      concrete_[id] = answer;
      continue;
    }

    const OpCall& call = view.Of(id);
    for (size_t i = 0; i < uses.size(); ++i) {
      if (const Type* type = concrete_[uses[i].value]) view.SetOperandType(i, *type);
    }
    Types inferred;
    if (!op.infer || !op.infer(call, inferred).ok()) inferred.clear();
    for (uint32_t i = 0; i < call.results.size(); ++i) {
      const auto result = storage.Make<Value>(storage.Result(id, i));
      if (result.shape().is_static()) continue;
      const Type* type = i < inferred.size() ? Checked(result.type(), inferred[i]) : nullptr;
      if (has_one_result) answer = type;
      concrete_[result.id()] = type != nullptr ? type : Annotated(result);
    }
  }
}

}  // namespace graft::tflite
