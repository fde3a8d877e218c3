#include "test/support/toy.h"

#include <array>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_join.h"
#include "lib/support/strings.h"
#include "test/support/status.h"

namespace graft::test {
namespace {

absl::Status SameElementsRule(const OpCall& call, Types& results) {
  if (!SameElements(call.type(0), call.type(1))) return Invalid("the operands' types differ");
  return SameTypeAsOperand(call, results);
}

absl::Status SplitRule(const OpCall& call, Types& results) {
  results = {call.type(0), call.type(0)};
  return absl::OkStatus();
}

absl::Status CastRule(const OpCall& call, Types& results) {
  results.emplace_back(DType::kUnknown, call.type(0).shape());
  return absl::OkStatus();
}

Registry MakeToy() {
  const Trait unary = Trait::kPure | Trait::kElementwise;
  const Trait commutative = unary | Trait::kCommutative;
  const std::vector<OpDef> ops = {
      {"neg", 1, 1, unary, {}, SameTypeAsOperand},
      {"relu", 1, 1, unary, {}, SameTypeAsOperand},
      {"tanh", 1, 1, unary, {}, SameTypeAsOperand},
      {"leaky", 1, 1, unary, {{"alpha", 0.25}}, SameTypeAsOperand},
      {"add", 2, 2, commutative, {}, SameElementsRule, nullptr, '+'},
      {"mul", 2, 2, commutative, {}, SameElementsRule, nullptr, '*'},
      {"sub", 2, 2, unary, {}, SameElementsRule, nullptr, '-'},
      {"div", 2, 2, unary, {}, SameElementsRule, nullptr, '/'},
      {"conv", 2, 2, Trait::kPure, {}, SameTypeAsOperand},
      {"dense", 2, 3, Trait::kPure, {}, SameTypeAsOperand},
      {"concat", 1, OpDef::kAnyNumber, Trait::kPure, {}, SameTypeAsOperand},
      {"split", 1, 1, Trait::kPure, {}, SplitRule},
      {"cast", 1, 1, Trait::kPure, {}, CastRule},
      {.name = "call", .traits = Trait::kRunsGraphs | Trait::kCall, .graph_attrs = {"callee"}},
      {.name = "if",
       .traits = Trait::kRunsGraphs | Trait::kConditional,
       .graph_attrs = {"then", "else"}},
      {"load", 0, 1},
      {"store", 1, 1},
  };
  Registry registry;
  for (const OpDef& op : ops) {
    if (!registry.Register(op).ok()) std::abort();
  }
  return registry;
}

class VerifyEachCommit : public Observer {
 public:
  absl::Status AfterCommit(const Commit& commit) override { return Verify(commit.graph); }
};

}  // namespace

const Registry& Toy() {
  static const Registry kRegistry = MakeToy();
  return kRegistry;
}

Target AllBut(const std::vector<std::string>& ops) {
  Target target("npu");
  if (!target.Allow({"*"}, {}).ok()) std::abort();
  target.Refuse(ops);
  return target;
}

Module Parse(std::string_view body, std::string_view rest) {
  return Must(ParseText(Toy(), Cat("graft 1 toy graph @main(%x: f32[4], %y: f32[4]) {",
                                   " %c1 = constant f32[4] splat 1 %c2 = constant f32[4] splat 2",
                                   " %c3 = constant f32[4] splat 3\n", body, "}", rest)));
}

std::string Formula(const Graph& graph) {
  std::vector<std::string> texts(graph.id_limit(), "_");
  for (const Value input : graph.inputs()) texts[input.id()] = input.name();
  for (const ConstantValue constant : graph.constants()) {
    texts[constant.id()] = Cat(constant.tensor().splat().value_or(-1));
  }
  const auto spell = [&](std::string* out, Value value) { *out += texts[value.id()]; };
  for (const Node node : graph.operators()) {
    for (const Value result : node.results()) {
      texts[result.id()] = Cat(node.op().name, "(", absl::StrJoin(node.operands(), ", ", spell),
                               ")", node.num_results() > 1 ? Cat(".", result.result_index()) : "");
    }
  }
  return absl::StrJoin(graph.outputs(), "; ",
                       [&](std::string* out, const Output& output) { spell(out, output.value); });
}

std::string Operators(const Graph& graph) {
  return absl::StrJoin(graph.operators(), " ",
                       [](std::string* out, Node node) { *out += node.op().name; });
}

Value Named(const Graph& graph, std::string_view name) {
  std::vector<Value> values = graph.inputs();
  for (const Value constant : graph.constants()) values.push_back(constant);
  for (const Node node : graph.operators()) {
    for (const Value result : node.results()) values.push_back(result);
  }
  for (const Value value : values) {
    if (value.name() == name) return value;
  }
  return {};
}

Tensor Splat(double value) {
  return Tensor::FromDoubles(Type(DType::kFloat32, {4}), std::span(&value, 1));
}

absl::StatusOr<Report> Apply(Module& module, std::vector<Rule> rules, RewriteOptions options) {
  VerifyEachCommit verifier;
  options.observers.push_back(&verifier);
  GRAFT_ASSIGN_OR_RETURN(const RuleSet set, RuleSet::Compile(Toy(), std::move(rules)));
  return Rewrite(module, set, options);
}

Module RandomModule(std::mt19937& random, int operators) {
  constexpr std::array kOps = {"neg", "neg", "relu",  "add",    "add",
                               "mul", "sub", "dense", "concat", "split"};
  Module module(Toy());
  Graph& graph = module.AddGraph();
  const Type type(DType::kFloat32, {4});
  std::vector<Value> values = {graph.AddInput(type, "x"), graph.AddInput(type, "y")};
  const auto pick = [&]() -> Value {
    if (random() % 6 == 0) return graph.AddConstant(Splat(static_cast<double>(random() % 3)));
    return values[values.size() - 1 - (random() % std::min<size_t>(values.size(), 3))];
  };
  for (int i = 0; i < operators; ++i) {
    const OpDef& op = *Toy().Find(kOps[random() % kOps.size()]);
    Values operands(op.min_operands +
                    (random() % (std::min(op.max_operands, 3) - op.min_operands + 1)));
    for (Value& operand : operands) operand = pick();
    if (op.name == "dense" && operands.size() == 3 && random() % 2 == 0) operands[2] = {};
    for (const Value result : Must(graph.AddNode(op.name, operands)).results())
      values.push_back(result);
  }
  graph.AddOutput(values.back());
  graph.AddOutput(values[random() % values.size()]);
  return module;
}

}  // namespace graft::test
