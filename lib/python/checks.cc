// The evaluator, and the checks that are built on it.

#include <concepts>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graft/check/check_rule.h"
#include "graft/eval/compare.h"
#include "graft/eval/evaluator.h"
#include "lib/python/binding.h"

namespace graft::python {
namespace {

using ByName = std::map<std::string, Tensor>;

std::vector<Tensor> InOrder(const Graph& graph, const ByName& given) {
  std::vector<Tensor> inputs;
  for (const Value input : graph.inputs()) {
    const auto found = given.find(std::string(input.name()));
    const Attr& fallback = input.annotations()[kDefaultValue];
    if (found == given.end() && fallback.is_none())
      Raise("the input " + Label(input) + " is missing");
    inputs.push_back(found != given.end() ? found->second : fallback.as_tensor());
  }
  return inputs;
}

std::vector<Tensor> EvaluateAny(
    const AnyGraph& where,
    const std::variant<ByName, nb::typed<nb::list, nb::any>,
                       nb::typed<nb::tuple, nb::any, nb::ellipsis>, Tensor>& given) {
  const HeldGraph held = GraphOf(where);
  const Graph& graph = **held;
  const auto in_order = [&]<typename Given>(const Given& all) -> std::vector<Tensor> {
    if constexpr (std::same_as<Given, ByName>) {
      return InOrder(graph, all);
    } else if constexpr (std::same_as<Given, Tensor>) {
      return {all};
    } else {
      std::vector<Tensor> list;
      if (!nb::try_cast(all, list)) throw nb::type_error("each input must be an array of numbers");
      return list;
    }
  };
  const std::vector<Tensor> inputs = std::visit(in_order, given);
  return Take(Run(held.home(), Run::kRead).Released([&] {
    return eval::Evaluate(graph, inputs, {.poll = Run::Poll});
  }));
}

std::vector<eval::OutputDifference> CompareModules(const HeldModule& before,
                                                   const HeldModule& after, uint64_t seed,
                                                   int runs) {
  const Module &old = *before, &now = *after;
  const Run other(after.home, Run::kRead);
  return Take(Run(before.home, Run::kRead).Released([&] {
    return eval::Compare(old, now, {seed, runs, {.poll = Run::Poll}});
  }));
}

void CheckOneRule(const Rule& rule, std::optional<std::string> dialect, uint64_t seed,
                  int64_t graphs, const std::optional<HeldRegistry>& given) {
  const auto home = std::make_shared<Home>(Home{RegistryOf(given)});
  const auto polling = [&](const Match& match, Edit& edit) {
    Check(Run::Poll());
    return rule.callback()(match, edit);
  };
  Check(Run(home, Run::kRead).Released([&] {
    return CheckRule(*home->registry, {rule.name(), rule.pattern(), polling, rule.options()},
                     {dialect, seed, graphs});
  }));
}

void BindDifference(nb::module_& m) {
  using Self = const eval::OutputDifference&;
  using Kind = eval::Difference::Kind;
  nb::class_<eval::OutputDifference>(m, "Difference", "The worst disagreement in one output.")
      .def_prop_ro("graph", [](Self self) { return Text(self.graph); })
      .def_prop_ro("output", [](Self self) { return Text(self.output); })
      .def_prop_ro(
          "kind",
          [](Self self) {
            const Kind kind = self.worst.kind;
            return kind == Kind::kNone ? "none" : kind == Kind::kRounding ? "rounding" : "larger";
          },
          "'none', 'rounding' or 'larger'.")
      .def_prop_ro("absolute", [](Self self) { return self.worst.absolute; })
      .def_prop_ro(
          "relative", [](Self self) { return self.worst.relative; },
          "As a share of the largest magnitude.")
      .def_prop_ro(
          "steps", [](Self self) { return self.worst.steps; }, "For a quantized output.")
      .def("__repr__", [](Self self) { return Text(self.output + " is " + ToString(self.worst)); });
}

}  // namespace

void BindChecks(nb::module_& m) {
  BindDifference(m);
  m.def("evaluate", EvaluateAny, "where"_a, "inputs"_a,
        "Runs a graph, or a module's main one, on Graft's own kernels. The inputs are given by "
        "name, in a list, or as one array. Their shapes may differ from those that the graph "
        "states.");
  m.def("compare", CompareModules, "before"_a, "after"_a, nb::kw_only(), "seed"_a = 0, "runs"_a = 3,
        "Runs both on seeded inputs, and gives an entry for each output.");
  m.def("check_rule", CheckOneRule, "rule"_a, nb::kw_only(), "dialect"_a = nb::none(), "seed"_a = 0,
        "graphs"_a = CheckOptions().graphs, "registry"_a = nb::none(),
        "Looks for a graph on which the rule is wrong, and raises an `Error` that shows it. It is "
        "an error too if the rule never fires.");
}

}  // namespace graft::python
