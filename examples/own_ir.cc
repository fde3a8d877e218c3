// A compiler moves its own IR into Graft, rewrites it, and moves it back. It needs only
// graft::core.

#include <iostream>
#include <string>
#include <vector>

#include "graft/graft.h"

namespace graft {
namespace {

// The host's IR: instructions whose operands are the positions of earlier ones. The last one is the
// result.
struct Instruction {
  std::string opcode;
  std::vector<size_t> operands;
  int source_line = 0;
};
using Function = std::vector<Instruction>;

absl::Status RegisterOps(Registry& registry) {
  const Trait arithmetic = Trait::kPure | Trait::kElementwise;
  const Trait commutative = arithmetic | Trait::kCommutative;
  GRAFT_RETURN_IF_ERROR(registry.Register({"add", 2, 2, commutative, {}, SameTypeAsOperand}));
  GRAFT_RETURN_IF_ERROR(registry.Register({"mul", 2, 2, commutative, {}, SameTypeAsOperand}));
  return registry.Register({"fma", 3, 3, arithmetic, {}, SameTypeAsOperand});
}

// Opcodes that were not registered, such as "log", are carried along and keep their order.
absl::Status MoveIn(const Function& function, Graph& graph) {
  const Type scalar(DType::kFloat32, {});
  std::vector<Value> values;
  for (const Instruction& instruction : function) {
    Values operands;
    for (const size_t operand : instruction.operands) operands.push_back(values[operand]);
    const Node node = instruction.opcode == "arg"
                          ? graph.AddInput(scalar).node()
                          : graph.AddNode(instruction.opcode, operands, {}, std::span(&scalar, 1));
    graph.SetHostId(node, instruction.source_line);
    values.push_back(node);
  }
  graph.AddOutput(values.back());
  return Verify(graph);
}

Function MoveOut(const Graph& graph) {
  Function function;
  std::vector<size_t> positions(graph.id_limit());
  const auto emit = [&](const std::string& opcode, Node node) {
    positions[node.id()] = function.size();
    function.push_back({opcode, {}, static_cast<int>(node.host_id())});
    for (const Value operand : node.operands())
      function.back().operands.push_back(positions[operand.id()]);
  };
  for (const Value input : graph.inputs()) emit("arg", input.node());
  for (const Node node : graph.operators()) emit(node.op().name, node);
  return function;
}

// a * b + c -> fma(a, b, c)
Rule FuseMultiplyAdd() {
  auto a = wildcard(), b = wildcard(), c = wildcard();
  return Rule("FuseMultiplyAdd", is_op("add")(is_op("mul")(a, b), c),
              [=](const Match& match, Edit& edit) {
                return edit.Replace(match.root(), edit.Op("fma", {match[a], match[b], match[c]}));
              },
              {.exactness = Exactness::kRounding});
}

absl::Status Run() {
  const Function source = {
      {"arg", {}, 1}, {"arg", {}, 1}, {"mul", {0, 1}, 2}, {"log", {0}, 3}, {"add", {1, 2}, 4}};
  Registry registry;
  GRAFT_RETURN_IF_ERROR(RegisterOps(registry));
  Graph graph(registry);
  GRAFT_RETURN_IF_ERROR(MoveIn(source, graph));
  GRAFT_ASSIGN_OR_RETURN(const RuleSet rules, RuleSet::Compile(registry, {FuseMultiplyAdd()}));
  GRAFT_RETURN_IF_ERROR(Rewrite(graph, rules).status());

  for (const Instruction& instruction : MoveOut(graph)) {
    std::cout << "line " << instruction.source_line << ": " << instruction.opcode;
    for (const size_t operand : instruction.operands) std::cout << " " << operand;
    std::cout << "\n";
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace graft

int main() {
  const absl::Status status = graft::Run();
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
