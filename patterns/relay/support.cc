#include "relay/support.h"

#include <cmath>

#include "generic/support.h"
#include "graft/relay/relay.h"

namespace graft::patterns::relay {
namespace {

bool IsPartitioned(const Graph& graph) {
  const Attrs& attrs = graph.attrs();
  return attrs.Find("Composite") || attrs.Find("Compiler") || attrs["Primitive"].as_bool();
}

Rule OutsidePartitions(const Rule& rule) {
  const auto callback = [inner = rule.callback()](const Match& match, Edit& edit) -> Outcome {
    if (IsPartitioned(edit.graph())) return Decline("the function belongs to a back end");
    for (const Node node : match.covered()) {
      if (!IsUnderstood(node)) return Decline("an operator's attributes are not understood");
    }
    return inner(match, edit);
  };
  return {rule.name(), rule.pattern(), callback, rule.options()};
}

}  // namespace

Pass RelayPass(std::string name, int index, std::string description,
               const std::vector<Rule>& rules) {
  Stage stage = {.dialect = std::string(graft::relay::kDialect),
                 .repeat = Repeat::kUntilStable,
                 .max_growth = kHarmlessBytes};
  for (const Rule& rule : rules) stage.rules.push_back(OutsidePartitions(rule));
  return {std::move(name), index, std::move(description), {std::move(stage)}};
}

ConstantPattern known_constant() {
  return is_constant().where("at hand", [](Value value) { return value.constant() != nullptr; });
}

bool IsUnderstood(Node node) { return InferTypes(node).ok(); }

std::optional<double> Splat(Value value) {
  return value.constant() != nullptr ? value.constant()->splat() : std::nullopt;
}

std::optional<std::pair<double, double>> RangeOf(DType dtype) {
  if (dtype == DType::kBool) return std::pair(0.0, 1.0);
  if (!IsInteger(dtype) || BitWidth(dtype) > 32) return std::nullopt;
  const double count = std::ldexp(1, BitWidth(dtype));
  const double lowest = IsUnsigned(dtype) ? 0 : -count / 2;
  return std::pair(lowest, lowest + count - 1);
}

}  // namespace graft::patterns::relay
