// A dialect of one's own says what its operators mean, and the stock passes optimize it.
// It links graft::generic_patterns, and neither TFLite nor Relay.

#include <iostream>
#include <optional>
#include <string>

#include "graft/graft.h"
#include "graft/meaning/kit.h"
#include "graft/patterns/generic.h"

namespace graft {
namespace {

// The operators. A real dialect's type rules would also refuse what does not fit.

Dims DimsOf(const Attr& list) { return {list.as_ints().begin(), list.as_ints().end()}; }

TypeRule Shaped(Shape (*shape_of)(const OpCall&)) {
  return [=](const OpCall& call, Types& results) {
    results.push_back(call.type(0).WithShape(shape_of(call)));
    return absl::OkStatus();
  };
}

Shape Permuted(const OpCall& call) {
  return Permutation(DimsOf(call.attr("order"))).Apply(call.type(0)).shape();
}

Shape Viewed(const OpCall& call) { return DimsOf(call.attr("shape")); }

Shape Broadcasted(const OpCall& call) {
  return Broadcast(call.type(0).shape(), call.type(1).shape()).value_or(Shape::Unranked());
}

// Images are NCHW and weights OIHW. There is no padding.
Shape Convolved(const OpCall& call) {
  const Shape &x = call.type(0).shape(), &w = call.type(1).shape();
  return {x[0], w[0], x[2] - w[2] + 1, x[3] - w[3] + 1};
}

absl::Status RegisterOps(Registry& registry) {
  const Trait moves = Trait::kPure | Trait::kMovesData, unary = Trait::kPure | Trait::kElementwise;
  for (const OpDef& op : {
           OpDef{"permute", 1, 1, moves, {}, Shaped(Permuted)},
           {"view", 1, 1, moves | Trait::kReshapes, {}, Shaped(Viewed)},
           {"sigmoid", 1, 1, unary, {}, SameTypeAsOperand},
           {"add", 2, 2, unary | Trait::kCommutative, {}, Shaped(Broadcasted)},
           {"mul", 2, 2, unary | Trait::kCommutative, {}, Shaped(Broadcasted)},
           {"conv", 2, 3, Trait::kPure, {}, Shaped(Convolved)},
       }) {
    GRAFT_RETURN_IF_ERROR(registry.Register(op));
  }
  return absl::OkStatus();
}

// Their meanings: how to read each operator, and how to build one. `sigmoid` needs only its traits.

Meaning<Transpose> Permute() {
  const auto read = [](Node node) -> std::optional<Transpose> {
    const std::optional<Permutation> order = Permutation::Of(DimsOf(node.attr("order")));
    if (!order) return std::nullopt;
    return Transpose{node.operand(0), *order};
  };
  const auto build = [](Edit& edit, const Transpose& op) -> Value {
    return edit.Op("permute", {op.input}, {{"order", Attr::Ints(op.permutation.axes())}});
  };
  return {{"permute"}, read, build};
}

Meaning<Reshape> View() {
  const auto read = [](Node node) { return Reshape{node.operand(0), node.type().shape()}; };
  const auto build = [](Edit& edit, const Reshape& op) -> Value {
    if (!op.shape.is_static()) return {};  // The rule that asked then declines.
    return edit.Op("view", {op.input}, {{"shape", Attr::Ints(op.shape.dims())}});
  };
  return {{"view"}, read, build};
}

Meaning<Arithmetic> Binary(const std::string& name, Arithmetic::Kind kind) {
  const auto read = [=](Node node) { return Arithmetic{kind, node.operands()}; };
  const auto build = [=](Edit& edit, const Arithmetic& op) {
    return op.kind == kind ? Value(edit.Op(name, op.operands)) : Value();
  };
  return {.ops = {name}, .read = read, .build = build, .kind = kind};
}

Meaning<Linear> Conv() {
  const auto read = [](Node node) -> std::optional<Linear> {
    const Shape& weights = node.operand(1).shape();
    if (weights.num_elements() <= 0) return std::nullopt;
    return Linear{.input = node.operand(0),
                  .weights = node.operand(1),
                  .bias = node.operand(2),
                  .like = node,
                  .input_axis = -3,
                  .output_axis = -3,
                  .inputs = weights[1],
                  .outputs = weights[0],
                  .takes_bias = true};
  };
  const auto build = [](Edit& edit, const Linear& op) -> Value {
    return edit.Clone(op.like, {op.input, op.weights, op.bias});
  };
  return {{"conv"}, read, build};
}

absl::Status DefineMeanings(Registry& registry) {
  GRAFT_RETURN_IF_ERROR(Define(registry, "npu", Permute()));
  GRAFT_RETURN_IF_ERROR(Define(registry, "npu", View()));
  GRAFT_RETURN_IF_ERROR(Define(registry, "npu", Binary("add", Arithmetic::kAdd)));
  GRAFT_RETURN_IF_ERROR(Define(registry, "npu", Binary("mul", Arithmetic::kMultiply)));
  return Define(registry, "npu", Conv());
}

constexpr const char* kModel = R"(graft 1 npu
graph @main(%x: f32[1,2,4,4]) {
  %w = constant f32[3,2,1,1] [1, 2, 3, 4, 5, 6]
  %scale = constant f32[3,1,1] [1, 10, 100]
  %shift = constant f32[3] [7, 8, 9]
  %conv = conv(%x, %w)
  %scaled = mul(%conv, %scale)
  %nhwc = permute(%scaled) {order = [0, 2, 3, 1]}
  %gate = sigmoid(%nhwc)
  %gated = mul(%nhwc, %gate)
  %sum = add(%gated, %shift)
  %nchw = permute(%sum) {order = [0, 3, 1, 2]}
  %rows = view(%nchw) {shape = [3, 16]}
  %y = view(%rows) {shape = [48]}
  return %y
})";

absl::Status Run() {
  Registry registry;
  GRAFT_RETURN_IF_ERROR(RegisterOps(registry));
  GRAFT_RETURN_IF_ERROR(DefineMeanings(registry));
  PassRegistry passes;
  GRAFT_RETURN_IF_ERROR(patterns::RegisterGenericPasses(passes));

  GRAFT_ASSIGN_OR_RETURN(Module module, ParseText(registry, kModel));
  GRAFT_RETURN_IF_ERROR(
      patterns::Optimize(module, passes, patterns::GenericOptimizePasses()).status());
  std::cout << ToText(module.graph(0), {.spans = false});
  return absl::OkStatus();
}

}  // namespace
}  // namespace graft

int main() {
  const absl::Status status = graft::Run();
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
