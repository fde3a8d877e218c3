// Which biases does one rule reach on a chain of convolutions? docs/match-reuse.md tells the story.
//
// Usage: match_reuse N [--dot]
//
// With --dot it draws the chain with every match highlighted instead.

#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "graft/graft.h"
#include "graft/relay/relay.h"

namespace graft {
namespace {

// conv1, add1, relu1, conv2, ..., convN. Every bias is 1.
absl::Status BuildChain(int convolutions, Graph& graph) {
  Value x = graph.AddInput(Type(DType::kFloat32, {1, 1, 8, 8}), "x");
  const auto add = [&](const char* op, const std::string& name, ValueSpan operands) {
    const absl::StatusOr<Node> node = graph.AddNode(op, operands);
    if (node.ok()) graph.SetName(x = *node, name);
    return node.status();
  };
  for (int i = 1; i <= convolutions; ++i) {
    const std::string number = std::to_string(i);
    const Value weights = graph.AddConstant(Tensor::Of<float>({1, 1, 1, 1}, {0.5F}));
    GRAFT_RETURN_IF_ERROR(add("nn.conv2d", "conv" + number, {x, weights}));
    if (i == convolutions) break;
    GRAFT_RETURN_IF_ERROR(add("add", "add" + number, {x, graph.AddConstant(Tensor::Scalar(1.0F))}));
    GRAFT_RETURN_IF_ERROR(add("nn.relu", "relu" + number, {x}));
  }
  graph.AddOutput(x);
  return absl::OkStatus();
}

// conv(relu(conv(x, w) + b), w2) -> conv(relu(conv(x, w) + 2b), w2)
Rule DoubleBias() {
  auto bias = is_constant().has_dtype(DType::kFloat32);
  auto conv = is_op("nn.conv2d")(wildcard(), is_constant());
  auto add = is_op("add")(conv, bias);
  auto next = is_op("nn.conv2d")(is_op("nn.relu")(add), is_constant());
  return Rule("DoubleBias", next,
              [=](const Match& match, Edit& edit) -> Outcome {
                std::vector<double> numbers =
                    match[bias].tensor().ToDoubles().value_or(std::vector<double>());
                for (double& number : numbers) number *= 2;
                const Value doubled =
                    edit.Constant(Tensor::FromDoubles(match[bias].type(), numbers));
                return edit.Replace(match[add], edit.Clone(match[add], {match[conv], doubled}));
              },
              {.exactness = Exactness::kLossy});
}

absl::Status PrintChangedAdds(const char* title, const Graph& chain, const RuleSet& rules,
                              const RewriteOptions& options) {
  const std::unique_ptr<Graph> graph = chain.Clone();
  GRAFT_RETURN_IF_ERROR(Rewrite(*graph, rules, options).status());
  std::cout << title << ":";
  int number = 0;
  for (const Node node : graph->operators()) {
    if (!node.is("add")) continue;
    ++number;
    if (node.operand(1).constant()->splat() != 1.0) std::cout << " " << number;
  }
  std::cout << "\n";
  return absl::OkStatus();
}

absl::Status Draw(const Graph& chain) {
  GRAFT_ASSIGN_OR_RETURN(const std::vector<Match> matches, FindAll(chain, DoubleBias().pattern()));
  DotOptions options;
  for (const Match& match : matches) options.highlights.push_back(match.covered());
  std::cout << ToDot(chain, options);
  return absl::OkStatus();
}

absl::Status Run(const std::vector<std::string>& arguments) {
  const int convolutions = arguments.empty() ? 0 : std::atoi(arguments[0].c_str());
  if (convolutions < 1)
    return absl::InvalidArgumentError("usage: match_reuse N [--dot], with N above 0");
  Registry registry;
  GRAFT_RETURN_IF_ERROR(relay::RegisterOps(registry));
  Graph chain(registry);
  GRAFT_RETURN_IF_ERROR(BuildChain(convolutions, chain));
  if (arguments.back() == "--dot") return Draw(chain);

  GRAFT_ASSIGN_OR_RETURN(const RuleSet rules, RuleSet::Compile(registry, {DoubleBias()}));
  GRAFT_RETURN_IF_ERROR(PrintChangedAdds("overlapping", chain, rules, {}));
  GRAFT_RETURN_IF_ERROR(PrintChangedAdds("relay", chain, rules, RewriteOptions::Relay()));
  GRAFT_ASSIGN_OR_RETURN(const std::vector<NearMiss> misses,
                         Explain(chain, rules, "DoubleBias", RewriteOptions::Relay()));
  // With fewer than three convolutions no two matches overlap.
  if (convolutions >= 3)
    std::cout << "skipped at " << misses[0].where << ": " << misses[0].reason << "\n";
  return absl::OkStatus();
}

}  // namespace
}  // namespace graft

int main(int argc, char** argv) {
  const absl::Status status = graft::Run({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
