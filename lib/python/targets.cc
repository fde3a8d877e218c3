// Targets: what a runtime accepts.

#include <limits>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graft/rewrite/meaning.h"
#include "graft/tool/target_file.h"
#include "lib/python/binding.h"

namespace graft::python {
namespace {

// A copy of an `OpCall`, which owns nothing.
struct HeldCall {
  explicit HeldCall(const OpCall& call)
      : op(call.op->name),
        attrs(call.attrs != nullptr ? call.op->defaults.With(*call.attrs) : call.op->defaults),
        results(call.results.begin(), call.results.end()) {
    for (int i = 0; i < call.num_operands(); ++i) {
      types.push_back(call.has_operand(i) ? std::optional(call.type(i)) : std::nullopt);
      values.push_back(call.value(i) != nullptr ? std::optional(*call.value(i)) : std::nullopt);
    }
  }

  std::string op;
  Attrs attrs;
  std::vector<Type> results;
  std::vector<std::optional<Type>> types;
  std::vector<std::optional<Tensor>> values;
};

HeldTarget Own(Target target) {
  const auto made = std::make_shared<Target>(std::move(target));
  return {made, made.get()};
}

Target& Changeable(const HeldTarget& self) {
  if (self.own == nullptr) Raise("a built-in target cannot be changed");
  if (self.lease.use_count() > 1) Raise("a target cannot be changed while a run is using it");
  return *self.own;
}

void Allow(const HeldTarget& self, const Several<std::string>& ops, std::string types, int min_rank,
           std::optional<int> max_rank, Attrs attrs, std::vector<int> constants,
           const std::map<std::string, Function<bool(HeldCall)>>& requirements) {
  Target::Form form = {std::move(types), min_rank,
                       max_rank.value_or(std::numeric_limits<int>::max()), std::move(attrs),
                       std::move(constants)};
  for (const auto& [what, test] : requirements) {
    form.requirements.push_back({what, [holds = Keep(test)](const OpCall& call) {
                                   Run::EnterPython();
                                   return static_cast<bool>(nb::bool_((*holds)(HeldCall(call))));
                                 }});
  }
  Check(Changeable(self).Allow(ops, std::move(form)));
}

}  // namespace

HeldTarget TargetOf(const AnyTarget& any) {
  if (const auto* held = std::get_if<HeldTarget>(&any)) return *held;
  std::string known;
  for (const Dialect* dialect : Dialects(BuiltIn().ops)) {
    for (const auto get : dialect->targets) {
      if (get().name() == std::get<std::string>(any)) return {{std::shared_ptr<void>(), &get()}};
      known += " " + get().name();
    }
  }
  Raise("there is no target " + std::get<std::string>(any) + "; the built-in ones are" + known);
}

void BindTargets(nb::module_& m) {
  nb::class_<HeldCall>(m, "OpCall", "One use of an operator, as a target's requirement sees it.")
      .def_ro("op", &HeldCall::op)
      .def_ro("attrs", &HeldCall::attrs, "With the operator's defaults.")
      .def_ro("types", &HeldCall::types, "Of the operands; None for an absent one.")
      .def_ro("values", &HeldCall::values, "Of the operands that are constants.")
      .def_ro("results", &HeldCall::results);

  using Self = const HeldTarget&;
  nb::class_<HeldTarget>(m, "Target", "What a runtime accepts. A new one refuses every operator.")
      .def(
          "__init__",
          [](HeldTarget* self, std::string name) {
            new (self) HeldTarget(Own(Target(std::move(name))));
          },
          "name"_a)
      .def_static(
          "named", [](const std::string& name) { return TargetOf(name); }, "name"_a,
          "A built-in one, such as 'micro'. Runs also take just the name.")
      .def_static(
          "parse",
          [](std::string_view json, std::string name, const std::optional<HeldRegistry>& registry) {
            return Own(Take(tool::ParseTarget(json, std::move(name), *RegistryOf(registry))));
          },
          "json"_a, "name"_a = "target", "registry"_a = nb::none(),
          "From the text of a target file.")
      .def_prop_ro("name", [](Self self) { return self.target->name(); })
      .def("allow", Allow, "ops"_a, "types"_a = "", nb::kw_only(), "min_rank"_a = 0,
           "max_rank"_a = nb::none(), "attrs"_a = nb::dict(), "constants"_a = nb::tuple(),
           "requirements"_a = nb::dict(),
           "Adds a form in which the operators are accepted. The key of a requirement completes "
           "'it needs ...'.")
      .def(
          "refuse",
          [](Self self, const Several<std::string>& ops) { Changeable(self).Refuse(ops); }, "ops"_a,
          "Takes away the forms of these operators.")
      .def(
          "judge",
          [](Self self, const HeldNode& node) {
            const Company company({self}, {});
            const Run run(node.home(), Run::kRead);
            return self.target->Judge(*node);
          },
          "node"_a, "Accepts, or declines with the reason.")
      .def(
          "refusals",
          [](Self self, const HeldModule& held) {
            const Company company({self}, {});
            const Module& module = *held;
            std::vector<std::pair<HeldNode, nb::str>> all;
            for (const auto& [node, reason] :
                 Run(held.home, Run::kRead).Released([&] { return self.target->Refusals(module); }))
              all.emplace_back(Hold(held.home, node), Text(reason));
            return all;
          },
          "module"_a, "The refused operators of all graphs, each with the reason.")
      .def("__repr__", [](Self self) { return "<target " + self.target->name() + ">"; });
}

}  // namespace graft::python
