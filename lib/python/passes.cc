// Passes, their pipelines, and the command line that runs them.

#include <algorithm>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "graft/meaning/stage.h"
#include "graft/pass/pipeline.h"
#include "graft/patterns/generic.h"
#include "lib/python/binding.h"

namespace graft::python {
namespace {

using AnyPass = std::variant<std::string, Pass>;

// Rules that stand in no stage get the guards of the built-in ones.
std::vector<Stage> StagesOf(const std::vector<std::variant<Rule, Stage>>& parts) {
  std::vector<Stage> stages;
  std::vector<Rule> loose;
  const auto flush = [&] {
    if (!loose.empty()) stages.push_back(kit::Guarded(std::exchange(loose, {})));
  };
  for (const auto& part : parts) {
    if (const Rule* rule = std::get_if<Rule>(&part)) {
      loose.push_back(*rule);
    } else {
      flush(), stages.push_back(std::get<Stage>(part));
    }
  }
  return flush(), stages;
}

void BindPass(nb::module_& m) {
  nb::class_<Stage>(m, "Stage", "Rules that run as one set, on modules of one dialect or of all.")
      .def(
          "__init__",
          [](Stage* self, std::vector<Rule> rules, std::string dialect, Reuse reuse, Order order,
             Repeat repeat) {
            new (self) Stage{std::move(dialect), {}, std::move(rules), reuse, order, repeat};
          },
          "rules"_a, nb::kw_only(), "dialect"_a = "", "reuse"_a = Reuse::kOverlapping,
          "order"_a = Order::kProducersFirst, "repeat"_a = Repeat::kOnce);
  m.def(
      "guarded",
      [](const std::vector<Rule>& rules, std::string dialect) {
        Stage stage = kit::Guarded(rules);
        stage.dialect = std::move(dialect);
        return stage;
      },
      "rules"_a, "dialect"_a = "",
      "A stage that runs the rules until they settle, with the guards of the built-in ones.");
  nb::class_<PassOption>(m, "PassOption",
                         "A flag of a pass. Callbacks read it as `edit.context.option(name)`.")
      .def(nb::init<std::string, std::string, Attr>(), "name"_a, "description"_a, "default"_a)
      .def_ro("name", &PassOption::name)
      .def_ro("description", &PassOption::description)
      .def_ro("default", &PassOption::default_value);
  nb::class_<Pass>(m, "Pass", "Named stages. Rules that stand in none become a guarded stage.")
      .def(
          "__init__",
          [](Pass* self, std::string name, const Several<std::variant<Rule, Stage>>& stages,
             std::string description, std::vector<PassOption> options,
             std::vector<std::string> hooks) {
            new (self) Pass{std::move(name),  std::nullopt,       std::move(description),
                            StagesOf(stages), std::move(options), std::move(hooks)};
          },
          "name"_a, "stages"_a, "description"_a = "", nb::kw_only(), "options"_a = nb::tuple(),
          "post_hooks"_a = nb::tuple())
      .def_ro("name", &Pass::name)
      .def_ro("description", &Pass::description)
      .def_ro("options", &Pass::options)
      .def("__repr__", [](const Pass& self) { return "<pass " + self.name + ">"; });
}

void BindPipelineReport(nb::module_& m) {
  nb::class_<PassReport>(m, "PassReport", "What one pass did, over all of its runs.")
      .def_ro("name", &PassReport::name)
      .def_ro("operators_removed", &PassReport::operators_removed)
      .def_ro("time", &PassReport::time)
      .def_ro("report", &PassReport::report);
  nb::class_<PipelineReport> report(m, "PipelineReport", "What a run of passes did.");
  report.def_ro("passes", &PipelineReport::passes)
      .def_ro("commits", &PipelineReport::commits)
      .def_ro("reached_max_rewrites", &PipelineReport::reached_max_rewrites)
      .def(
          "__repr__",
          [](const PipelineReport& self) {
            return Import("graft._display", "describe_pipeline")(self);
          },
          nb::sig("def __repr__(self) -> str"));
  ShowInNotebook(report, "show_pipeline");
}

// The built-in passes, and those among `passes` that are not. Appends the names of all of those.
PassRegistry RegistryWith(const std::vector<AnyPass>& passes, std::vector<std::string>& names) {
  PassRegistry registry = BuiltIn().passes;
  for (const AnyPass& any : passes) {
    const Pass* pass = std::get_if<Pass>(&any);
    const std::string& name = pass != nullptr ? pass->name : std::get<std::string>(any);
    const bool is_new = pass != nullptr && !pass->index && std::ranges::count(names, name) == 0;
    if (is_new) Check(registry.Register(*pass));
    names.push_back(name);
  }
  return registry;
}

using Pipeline = absl::StatusOr<PipelineReport> (*)(Module&, const PassRegistry&,
                                                    const std::vector<std::string>&,
                                                    const PipelineOptions&);

// Defines a function that takes each of the `PipelineOptions` by its name.
void DefinePipeline(nb::module_& m, const char* name, Pipeline run, const auto& passes_argument,
                    const char* doc) {
  m.def(
      name,
      [run](const HeldModule& held, const Several<AnyPass>& passes, const Attrs& flags,
            bool run_post_hooks, const Several<std::string>& skip, Repeat repeat,
            bool no_new_operators, Exactness allow, std::optional<int64_t> max_rewrites,
            bool time_rules, const std::string& explain, const std::vector<nb::object>& observers,
            const std::optional<Several<AnyTarget>>& targets) {
        std::vector<std::string> names;
        const PassRegistry registry = RegistryWith(passes, names);
        const Company company(targets.value_or(Several<AnyTarget>()), observers);
        PipelineOptions options = {.flags = flags,
                                   .run_post_hooks = run_post_hooks,
                                   .skip = skip,
                                   .repeat = repeat,
                                   .no_new_operators = no_new_operators,
                                   .allow = allow,
                                   .max_rewrites = max_rewrites,
                                   .time_rules = time_rules,
                                   .explain = explain,
                                   .observers = company.observers(),
                                   .progress = [](const Pass&) { Check(Run::Poll()); }};
        if (targets) options.targets = company.targets();
        Module& module = *held;
        return Take(Run(held.home, Run::kWrite).Released([&] {
          return run(module, registry, names, options);
        }));
      },
      "module"_a, passes_argument, nb::kw_only(), "flags"_a = nb::dict(), "run_post_hooks"_a = true,
      "skip"_a = nb::tuple(), "repeat"_a = Repeat::kOnce, "no_new_operators"_a = false,
      "allow"_a = Exactness::kInterface, "max_rewrites"_a = nb::none(), "time_rules"_a = false,
      "explain"_a = "", "observers"_a = nb::tuple(), "targets"_a = nb::none(), doc);
}

int RunTool(const std::vector<nb::bytes>& arguments, const std::vector<std::string>& ops,
            const std::vector<Pass>& passes, const std::vector<std::string>& optimize,
            const std::vector<HeldTarget>& targets) {
  std::vector<const char*> argv;
  argv.reserve(arguments.size());
  for (const nb::bytes& argument : arguments) argv.push_back(argument.c_str());
  const auto customize = [&](tool::Setup& setup) {
    for (const std::string& name : ops) GRAFT_RETURN_IF_ERROR(setup.ops.Register({name}));
    for (const Pass& pass : passes) GRAFT_RETURN_IF_ERROR(setup.passes.Register(pass));
    setup.optimize.insert(setup.optimize.end(), optimize.begin(), optimize.end());
    for (const HeldTarget& each : targets) setup.targets.push_back(each.target);
    return absl::OkStatus();
  };
  return Run(std::make_shared<Home>(), Run::kRead).Released([&] {
    return tool::Main(static_cast<int>(argv.size()), argv.data(), customize);
  });
}

}  // namespace

void BindPasses(nb::module_& m) {
  BindPass(m);
  BindPipelineReport(m);
  m.def(
      "passes",
      [] {
        std::vector<Pass> all;
        for (const Pass* pass : BuiltIn().passes.passes()) all.push_back(*pass);
        return all;
      },
      "Those that come with Graft.");
  DefinePipeline(
      m, "run_passes",
      [](Module& module, const PassRegistry& registry, const std::vector<std::string>& names,
         const PipelineOptions& options) { return RunPasses(module, registry, names, options); },
      "passes"_a,
      "Runs built-in passes by name, and your own, in order. The keys of `flags` are those of the "
      "command line, without the leading dashes.");
  DefinePipeline(
      m, "optimize",
      [](Module& module, const PassRegistry& registry, const std::vector<std::string>& more,
         const PipelineOptions& options) {
        std::vector<std::string> names = BuiltIn().optimize;
        names.insert(names.end(), more.begin(), more.end());
        return patterns::Optimize(module, registry, std::move(names), options);
      },
      "passes"_a = nb::tuple(),
      "Runs the passes of `graft-opt --optimize`, with any further `passes`.");
  m.def("run_tool", RunTool, "argv"_a, "ops"_a, "passes"_a, "optimize"_a, "targets"_a,
        "The work behind the command line. It gives the exit status.");
}

}  // namespace graft::python
