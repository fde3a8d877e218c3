// Graphs, and the handles to their nodes and values.

#include <string>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "graft/ir/analysis.h"
#include "graft/ir/limits.h"
#include "graft/ir/text.h"
#include "lib/python/binding.h"

namespace graft::python {
namespace {

struct HeldUse {
  std::optional<HeldNode> user;
  int index;
};

struct HeldOutput {
  HeldValue value;
  nb::str name;
};

// What nodes and values share. A node's type is that of its first result.
template <typename Handle>
void BindHandle(nb::class_<Held<Handle>>& type) {
  using Self = Held<Handle>;
  type.def("__bool__", [](const Self& self) { return static_cast<bool>(self.unchecked()); })
      .def_prop_ro(
          "is_alive", [](const Self& self) { return !self.is_gone() && self->is_alive(); },
          "False once it has been erased. It then reads as empty, and edits refuse it.")
      .def_prop_ro("graph",
                   [](const Self& self) {
                     if (!*self) Raise("the handle is null");
                     return HoldGraph(self.home(), self->graph());
                   })
      .def_prop_ro("type", [](const Self& self) { return self->type(); })
      .def_prop_ro("dtype", [](const Self& self) { return self->type().dtype(); })
      .def_prop_ro("shape", [](const Self& self) { return self->type().shape(); })
      .def_prop_ro("rank", [](const Self& self) { return self->type().rank(); })
      .def(
          "__eq__", [](const Self& a, const Self& b) { return a.unchecked() == b.unchecked(); },
          nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", [](const Self& self) { return absl::HashOf(self.unchecked()); });
}

void BindValue(nb::class_<HeldValue>& type) {
  using Self = const HeldValue&;
  BindHandle(type);
  type.def_prop_ro("node", [](Self self) { return Hold(self.home(), self->node()); })
      .def_prop_ro("result_index", [](Self self) { return self->result_index(); })
      .def_prop_ro("name", [](Self self) { return Text(self->name()); })
      .def_prop_ro("is_input", [](Self self) { return self->is_input(); })
      .def_prop_ro("is_constant", [](Self self) { return self->is_constant(); })
      .def_prop_ro("is_output", [](Self self) { return self->is_output(); })
      .def_prop_ro("has_uses", [](Self self) { return self->has_uses(); })
      .def_prop_ro("has_one_use", [](Self self) { return self->has_one_use(); })
      .def_prop_ro("annotations", [](Self self) { return self->annotations(); })
      .def_prop_ro(
          "constant",
          [](Self self) {
            return self->constant() ? std::optional(*self->constant()) : std::nullopt;
          },
          "A read-only view of the stored elements, or None unless the data is at hand.")
      .def_prop_ro(
          "uses",
          [](Self self) {
            std::vector<HeldUse> uses;
            for (const Use use : self->uses())
              uses.push_back({HoldIfAny(self.home(), use.user), use.index});
            return uses;
          },
          "The latest first. Being a graph output counts.")
      .def("__repr__", [](Self self) {
        if (self.is_gone() || !self->is_alive()) return Text("<stale value>");
        return Text(Label(*self) + ": " + ToString(self->type()));
      });
}

void BindNode(nb::class_<HeldNode>& type) {
  using Self = const HeldNode&;
  BindHandle(type);
  type.def_prop_ro(
          "op", [](Self self) { return Text(self->op().name); }, "The operator's name.")
      .def(
          "has", [](Self self, Trait traits) { return self->has(traits); }, "traits"_a)
      .def_prop_ro("is_operator", [](Self self) { return self->is_operator(); })
      .def_prop_ro("has_effects", [](Self self) { return self->has_effects(); })
      .def(
          "operand",
          [](Self self, int index) { return HoldIfAny(self.home(), self->operand(index)); },
          "index"_a, "None if it is absent.")
      .def_prop_ro("operands",
                   [](Self self) {
                     std::vector<std::optional<HeldValue>> all;
                     for (const Value each : self->operands())
                       all.push_back(HoldIfAny(self.home(), each));
                     return all;
                   })
      .def(
          "result", [](Self self, int index) { return Hold(self.home(), self->result(index)); },
          "index"_a = 0)
      .def_prop_ro("results",
                   [](Self self) { return HoldAll<Value>(self.home(), self->results()); })
      .def_prop_ro(
          "attrs", [](Self self) { return self->attrs(); },
          "Those that differ from the operator's defaults.")
      .def(
          "attr", [](Self self, std::string_view key) { return self->attr(key); }, "key"_a,
          "The attribute, or else the operator's default, or else None.")
      .def(
          "is_before", [](Self self, Self other) { return self->is_before(*other); }, "other"_a)
      .def("__repr__", [](Self self) {
        return Text(self.is_gone() || !self->is_alive() ? "<stale node>" : ToString(*self));
      });
}

void BindReading(nb::class_<HeldGraph>& type) {
  using Self = const HeldGraph&;
  type.def_prop_ro("name", [](Self self) { return Text((*self)->name()); })
      .def_prop_ro("attrs", [](Self self) { return (*self)->attrs(); })
      .def_prop_ro("inputs",
                   [](Self self) { return HoldAll<Value>(self.home(), (*self)->inputs()); })
      .def_prop_ro("constants",
                   [](Self self) { return HoldAll<Value>(self.home(), (*self)->constants()); })
      .def_prop_ro(
          "operators", [](Self self) { return HoldAll<Node>(self.home(), (*self)->operators()); },
          "In the order in which they run.")
      .def_prop_ro("num_operators", [](Self self) { return (*self)->num_operators(); })
      .def_prop_ro("outputs",
                   [](Self self) {
                     std::vector<HeldOutput> all;
                     for (const Output& each : (*self)->outputs())
                       all.push_back({Hold(self.home(), each.value), Text(each.name)});
                     return all;
                   })
      .def(
          "find",
          [](Self self, std::string_view name) {
            return Hold(self.home(), Take((*self)->Find(name)));
          },
          "name"_a, "The value, or else the output, of that name.")
      .def(
          "to_text",
          [](Self self, bool weights) { return Text(ToText(**self, {.weights = weights})); },
          nb::kw_only(), "weights"_a = true, "In the text form, without its header.")
      .def(
          "to_dot", [](Self self) { return Text(ToDot(**self)); }, "A picture for Graphviz.")
      .def(
          "__eq__", [](Self a, Self b) { return !a.is_gone() && !b.is_gone() && *a == *b; },
          nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", [](Self self) { return absl::HashOf(self.unchecked()); })
      .def("__repr__", [](Self self) {
        if (self.is_gone()) return Text("<graph that is gone>");
        return Text("<graph @" + (*self)->name() + " of " +
                    std::to_string((*self)->num_operators()) + " operators>");
      });
}

// In C++, `Verify` finds such an operand later.
Values OwnOperands(const Graph& graph, const Operands& operands) {
  Values values = ValuesOf(operands);
  for (const Value value : values) {
    if (value && &value.graph() != &graph) Raise("a value is of another graph");
  }
  return values;
}

void BindBuilding(nb::class_<HeldGraph>& type) {
  using Self = const HeldGraph&;
  type.def(
          "add_input",
          [](Self self, const Type& input, std::string_view name) {
            const Run run(self.home(), Run::kWrite);
            return Hold(self.home(), Mutable(self).AddInput(input, name));
          },
          "type"_a, "name"_a = "")
      .def(
          "add_constant",
          [](Self self, Tensor array, std::string_view name) {
            const Run run(self.home(), Run::kWrite);
            return Hold<Value>(self.home(), Mutable(self).AddConstant(std::move(array), name));
          },
          "array"_a, "name"_a = "")
      .def(
          "add_node",
          [](Self self, std::string_view op, const Operands& operands, const Attrs& attrs,
             const std::optional<std::vector<Type>>& results) {
            const Run run(self.home(), Run::kWrite);
            Graph& graph = Mutable(self);
            const Values values = OwnOperands(graph, operands);
            return Hold(self.home(), results ? graph.AddNode(op, values, attrs, *results)
                                             : Take(graph.AddNode(op, values, attrs)));
          },
          "op"_a, "operands"_a, "attrs"_a = nb::dict(), "results"_a = nb::none(),
          "Appends an operator. The types of its results are inferred unless they are given.")
      .def(
          "add_output",
          [](Self self, const AnyValue& any, const std::optional<std::string>& name) {
            const Run run(self.home(), Run::kWrite);
            const Value value = OwnOperands(**self, {any})[0];
            Mutable(self).AddOutput({value, name.value_or(std::string(value.name()))});
          },
          "value"_a, "name"_a = nb::none());
}

}  // namespace

void BindGraphs(nb::module_& m) {
  nb::class_<HeldValue> value(m, "Value", "A result of a node, a graph input or a constant.");
  nb::class_<HeldNode> node(m, "Node", "A use of an operator. It can stand for its first result.");
  nb::class_<HeldGraph> graph(m, "Graph",
                              "Inputs, constants, operators and outputs. It is built by appending, "
                              "and changed by an `Edit`.");
  nb::class_<HeldUse>(m, "Use", "Operand `index` of `user`, or that output if `user` is None.")
      .def_ro("user", &HeldUse::user)
      .def_ro("index", &HeldUse::index);
  nb::class_<HeldOutput>(m, "Output", "An output of a graph. Its name stays if its value goes.")
      .def_ro("value", &HeldOutput::value)
      .def_ro("name", &HeldOutput::name);
  BindValue(value);
  BindNode(node);
  BindReading(graph);
  BindBuilding(graph);
  ShowInNotebook(graph, "show_graph");
  m.def("defaults_of", [](const HeldNode& held) { return held->op().defaults; }, "node"_a);
}

}  // namespace graft::python
