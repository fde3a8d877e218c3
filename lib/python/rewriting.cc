// Rules, and the runs that apply them: rewriting, legalizing and partitioning.

#include <string>
#include <utility>
#include <vector>

#include "graft/meaning/syntax.h"
#include "graft/rewrite/legalize.h"
#include "graft/rewrite/partition.h"
#include "graft/rewrite/surgery.h"
#include "lib/python/binding.h"

namespace graft::python {
namespace {

HeldMatch HoldMatch(const HomePtr& home, const Match& match) {
  return {Place(home, &match.root().graph()), match};
}

void BindRule(nb::module_& m) {
  const auto exactness = "exactness"_a = Exactness::kExact;
  const auto priority = "priority"_a = 0;
  nb::class_<Rule>(m, "Rule",
                   "A pattern, and a callback that stages an edit for each match. `is_local` "
                   "promises that it decides by the match alone.")
      .def(
          "__init__",
          [](Rule* self, const std::string& name, const HeldPattern& pattern,
             const Function<Outcome(HeldMatch, HeldEdit)>& function, Exactness exact, int rank,
             bool is_local) {
            const auto callback = [function = Keep(function), who = "the callback of " + name](
                                      const Match& match, Edit& edit) {
              const HomePtr home = Run::EnterPython();
              const auto call = [&](nb::handle held) {
                return (*function)(HoldMatch(home, match), held);
              };
              return CallWithEdit(home, edit, call, who);
            };
            new (self) Rule(name, pattern.pattern, callback, {exact, rank, is_local});
          },
          "name"_a, "pattern"_a, "callback"_a, nb::kw_only(), exactness, priority,
          "is_local"_a = false)
      .def_prop_ro("name", &Rule::name)
      .def("__repr__", [](const Rule& self) {
        return Text("<rule " + self.name() + " for " + ToString(self.pattern()) + ">");
      });
  m.def(
      "equation",
      [](std::string name, const HeldPattern& from, const HeldPattern& to, Exactness exact,
         int rank) {
        return kit::Equation(std::move(name), from.pattern, to.pattern, {exact, rank});
      },
      "name"_a, "pattern"_a, "replacement"_a, nb::kw_only(), exactness, priority,
      "A rule without a callback, which so runs without the GIL.");
}

void BindReports(nb::module_& m) {
  nb::class_<RuleReport>(m, "RuleReport", "What became of one rule's matches.")
      .def_ro("name", &RuleReport::name)
      .def_ro("attempts", &RuleReport::attempts)
      .def_ro("accepted", &RuleReport::accepted)
      .def_ro("commits", &RuleReport::commits, "Accepts that changed the graph.")
      .def_ro("declined", &RuleReport::declined)
      .def_ro("blocked_by_claim", &RuleReport::blocked_by_claim)
      .def_ro("blocked_by_outside_user", &RuleReport::blocked_by_outside_user)
      .def_ro("blocked_by_target", &RuleReport::blocked_by_target)
      .def_ro("unvisited", &RuleReport::unvisited)
      .def_ro("exactness", &RuleReport::exactness, "The least exact of its commits.")
      .def_ro("time", &RuleReport::time, "With `time_rules`.");
  nb::class_<Report> report(m, "Report", "What a run of rules did.");
  report.def_ro("rules", &Report::rules)
      .def_ro("commits", &Report::commits)
      .def_ro("sweeps", &Report::sweeps)
      .def_ro("reached_max_rewrites", &Report::reached_max_rewrites)
      .def_prop_ro("warnings",
                   [](const Report& self) {
                     nb::typed<nb::list, nb::str> all;
                     for (const std::string& each : self.warnings) all.append(Text(each));
                     return all;
                   })
      .def_ro("near_misses", &Report::near_misses, "Of the rule named by `explain`.")
      .def(
          "__repr__",
          [](const Report& self) { return Import("graft._display", "describe_report")(self); },
          nb::sig("def __repr__(self) -> str"));
  ShowInNotebook(report, "show_report");
}

using Apply = Report (*)(const AnyGraph&, std::vector<Rule>, const RewriteOptions&);

// Defines a function that takes each of the `RewriteOptions` by its name.
void DefineRun(nb::module_& m, const char* name, Apply apply, const char* doc) {
  m.def(
      name,
      [apply](const AnyGraph& where, Several<Rule> rules, Reuse reuse, Order order, Repeat repeat,
              bool outside, Exactness allow, std::optional<int64_t> max_rewrites, bool time_rules,
              std::string explain, const std::vector<nb::object>& observers, Attrs options,
              const Several<AnyTarget>& targets, std::optional<int64_t> max_growth) {
        const Company company(targets, observers);
        Context context(std::move(options));
        Report report = apply(
            where, std::move(rules),
            {reuse, order, repeat, outside, allow, max_rewrites, time_rules, std::move(explain),
             company.observers(), &context, company.targets(), max_growth});
        report.warnings = context.warnings();
        return report;
      },
      "where"_a, "rules"_a, nb::kw_only(), "reuse"_a = Reuse::kOverlapping,
      "order"_a = Order::kProducersFirst, "repeat"_a = Repeat::kOnce,
      "allow_outside_users"_a = false, "allow"_a = Exactness::kInterface,
      "max_rewrites"_a = nb::none(), "time_rules"_a = false, "explain"_a = "",
      "observers"_a = nb::tuple(), "context"_a = nb::dict(), "targets"_a = nb::tuple(),
      "max_growth"_a = nb::none(), doc);
}

// Does `work` on the module, which nothing else may use meanwhile.
auto Changing(const HeldModule& held, const auto& work) {
  Module& module = *held;
  return Run(held.home, Run::kWrite).Released([&] { return work(module); });
}

Report RewriteAny(const AnyGraph& where, std::vector<Rule> rules, const RewriteOptions& options) {
  if (const auto* held = std::get_if<HeldModule>(&where)) {
    const RuleSet set = Take(RuleSet::Compile((*held)->registry(), std::move(rules)));
    return Take(Changing(*held, [&](Module& module) { return Rewrite(module, set, options); }));
  }
  const auto& held = std::get<HeldGraph>(where);
  Graph& graph = Mutable(held);
  const RuleSet set = Take(RuleSet::Compile(graph.registry(), std::move(rules)));
  return Take(Run(held.home(), Run::kWrite).Released([&] { return Rewrite(graph, set, options); }));
}

Report LegalizeAny(const AnyGraph& where, std::vector<Rule> rules, const RewriteOptions& options) {
  const auto* held = std::get_if<HeldModule>(&where);
  if (held == nullptr) throw nb::type_error("only a whole module can be legalized");
  const RuleSet set = Take(RuleSet::Compile((*held)->registry(), std::move(rules)));
  return Take(Changing(*held, [&](Module& module) { return Legalize(module, set, options); }));
}

Report PartitionBy(const HeldModule& held,
                   const std::variant<HeldPattern, HeldTarget, std::string>& by, std::string name,
                   const std::optional<Function<Outcome(HeldMatch)>>& check, bool embed_constants,
                   int64_t min_operators) {
  PartitionOptions options = {
      .name = std::move(name), .embed_constants = embed_constants, .min_operators = min_operators};
  if (check) {
    options.check = [&](const Match& match) {
      const HomePtr home = Run::EnterPython();
      return OutcomeOf((*check)(HoldMatch(home, match)), "the check");
    };
  }
  if (const auto* pattern = std::get_if<HeldPattern>(&by))
    return Take(Changing(held, [&](Module& m) { return Partition(m, pattern->pattern, options); }));
  const auto* given = std::get_if<HeldTarget>(&by);
  const HeldTarget target = given != nullptr ? *given : TargetOf(std::get<std::string>(by));
  return Take(Changing(held, [&](Module& m) { return Partition(m, *target.target, options); }));
}

void BindSurgery(nb::module_& m) {
  m.def("partition", PartitionBy, "module"_a, "by"_a, "name"_a = "", nb::kw_only(),
        "check"_a = nb::none(), "embed_constants"_a = true, "min_operators"_a = 0,
        "Replaces each match of a pattern, or the operators that a target accepts, by calls.");
  m.def(
      "inline",
      [](const HeldModule& held, const std::optional<HeldPattern>& calls) {
        const NodePattern pattern = calls ? NodePattern(calls->pattern.term()) : is_call();
        return Take(Changing(held, [&](Module& module) { return Inline(module, pattern); }));
      },
      "module"_a, "calls"_a = nb::none(), "Replaces calls by the nodes of their callees.");
  m.def(
      "extract",
      [](const HeldModule& held, const Several<std::string>& inputs,
         const Several<std::string>& outputs) {
        Check(Changing(held, [&](Module& module) { return Extract(module, inputs, outputs); }));
      },
      "module"_a, "inputs"_a = nb::tuple(), "outputs"_a = nb::tuple(),
      "Cuts the model at the values of these names.");
}

}  // namespace

void BindRewriting(nb::module_& m) {
  BindRule(m);
  BindReports(m);
  DefineRun(m, "rewrite", RewriteAny,
            "Applies the rules to a graph, or to each graph of a module. After an error, the "
            "commits before it stay and the graph is valid.");
  DefineRun(m, "legalize", LegalizeAny,
            "Applies the rules only where one of `targets` refuses an operator, and keeps a chain "
            "of them only if it ends in accepted operators.");
  BindSurgery(m);
}

}  // namespace graft::python
