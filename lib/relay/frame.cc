#include "lib/relay/frame.h"

#include <algorithm>
#include <utility>

#include "lib/relay/nesting.h"
#include "lib/support/strings.h"

namespace graft::relay {

NestedType TypeOf(const Item& item) {
  NestedType type = {item.nesting};
  for (const Value value : item.values) type.leaves.push_back(value.type());
  return type;
}

std::span<const Expr* const> Arguments(const Expr& expr) {
  if (expr.kind == Expr::Kind::kFunction) return {};
  return std::span(expr.operands).subspan(expr.kind == Expr::Kind::kCall ? 1 : 0);
}

Item Join(const Frame& frame, std::span<const Expr* const> fields) {
  Item tuple = {"("};
  for (const Expr* field : fields) {
    const Item& item = frame.items.at(field);
    tuple.nesting += item.nesting;
    tuple.values.insert(tuple.values.end(), item.values.begin(), item.values.end());
  }
  tuple.nesting += ')';
  return tuple;
}

Values Import(const Frame& outer, const Captures& captures, Frame& inner) {
  Values inputs;
  absl::flat_hash_map<Value, Value> input_for;
  for (const Value value : captures.values) {
    inputs.push_back(input_for[value] = inner.graph.AddInput(value.type(), value.name()));
  }
  for (const Expr* expr : captures.exprs) {
    Item& item = inner.items[expr] = outer.items.at(expr);
    for (Value& value : item.values) value = input_for[value];
  }
  return inputs;
}

Item AddConstant(Graph& graph, const Expr& expr, Tensor tensor) {
  if (tensor.is_opaque() && expr.type && expr.type->nesting == kLeaf) {
    tensor = Tensor::Opaque(expr.type->leaves[0], std::string(tensor.label()));
  }
  const Value constant = graph.AddConstant(std::move(tensor), expr.name);
  graph.SetSpan(constant.node(), expr.span);
  return {std::string(kLeaf), {constant}};
}

void AddBareIntegers(Frame& frame, const Expr& call) {
  const auto is_int64 = [&](const Expr* operand) {
    if (!frame.Knows(*operand)) return false;
    const Item& item = frame.items.at(operand);
    return item.nesting == kLeaf && item.values[0].dtype() == DType::kInt64;
  };
  const OpDef* op = frame.graph.registry().Find(call.op);
  const bool widens =
      op != nullptr && op->has(Trait::kElementwise) && std::ranges::any_of(call.operands, is_int64);
  for (const Expr* operand : call.operands) {
    if (frame.Knows(*operand)) continue;
    const Tensor& tensor = operand->tensor;
    frame.items[operand] = AddConstant(frame.graph, *operand,
                                       widens ? Tensor::Scalar(tensor.ToInts()->front()) : tensor);
  }
}

Item AddParameter(Graph& graph, const Expr& parameter, const NestedType& type) {
  Item item = {type.nesting};
  for (size_t leaf = 0; leaf < type.leaves.size(); ++leaf) {
    std::string name(parameter.name);
    for (const size_t field : PathTo(type.nesting, leaf)) Append(name, ".", field);
    const Value input = graph.AddInput(type.leaves[leaf], name);
    graph.SetSpan(input.node(), parameter.span);
    if (!parameter.attrs.empty()) graph.SetAnnotations(input, parameter.attrs);
    item.values.push_back(input);
  }
  return item;
}

}  // namespace graft::relay
