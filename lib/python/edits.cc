// Edits, and what a callback answers.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "graft/rewrite/context.h"
#include "lib/python/binding.h"

namespace graft::python {
namespace {

using E = const HeldEdit&;
using ResultTypes = std::optional<std::variant<Type, std::vector<Type>>>;

// It reaches the context through the edit's Python object, which learns when the callback ends.
struct HeldContext {
  nb::object edit;
  Context* operator->() const { return &nb::cast<E>(edit)->context(); }
};

template <typename Handle>
Held<Handle> Staged(E edit, Handle handle) {
  CheckStaged(*edit);
  return Hold(edit.home(), handle);
}

std::vector<Type> ListOf(const ResultTypes::value_type& types) {
  const Type* one = std::get_if<Type>(&types);
  return one != nullptr ? std::vector{*one} : std::get<std::vector<Type>>(types);
}

HeldValue StageConstant(E edit, Tensor array, const std::optional<Type>& type) {
  if (type) {
    const Tensor given = array;
    const auto ints = IsInteger(array.dtype()) ? array.ToInts() : std::nullopt;
    array = array.dtype() == type->dtype() && array.shape() == type->shape() ? array.WithType(*type)
            : ints ? Tensor::FromInts(*type, *ints)
                   : Tensor::FromDoubles(*type, array.ToDoubles().value_or(std::vector<double>()));
    const auto old = given.ToDoubles(), now = array.ToDoubles();
    const bool is_cut = IsInteger(type->dtype()) && old && now && !now->empty() &&
                        std::ranges::mismatch(*old, *now).in1 != old->end();
    if (array.is_opaque() || !array.is_well_formed() || is_cut)
      Raise("the array does not fit the type " + ToString(*type));
  }
  return Staged<Value>(edit, edit->Constant(std::move(array)));
}

Outcome Replace(E edit, const AnyValue& old, const std::variant<HeldValue, HeldNode, Operands>& by,
                std::optional<Exactness> exactness) {
  const auto* old_node = std::get_if<HeldNode>(&old);
  const auto* node = std::get_if<HeldNode>(&by);
  if (const auto* list = std::get_if<Operands>(&by)) {
    if (old_node == nullptr) throw nb::type_error("only a node is replaced by a list");
    edit->Replace(**old_node, ValueSpan(ValuesOf(*list)));
  } else if (old_node != nullptr && node != nullptr) {
    edit->Replace(**old_node, **node);
  } else {
    const Value value = node != nullptr ? ValueOf(*node) : *std::get<HeldValue>(by);
    old_node != nullptr ? edit->Replace(**old_node, value) : edit->Replace(ValueOf(old), value);
  }
  CheckStaged(*edit);
  return Accept(exactness);
}

void BindOutcome(nb::module_& m) {
  nb::class_<Outcome>(m, "Outcome", "What a callback answers. It is true if it accepts.")
      .def_prop_ro("accepted", &Outcome::accepted)
      .def_prop_ro("reason", [](const Outcome& self) { return Text(self.reason()); })
      .def("__bool__", &Outcome::accepted)
      .def("__repr__", [](const Outcome& self) {
        return Text(self.accepted() ? "accepted" : "declined: " + std::string(self.reason()));
      });
  m.def("accept", Accept, "exactness"_a = nb::none(), "Commits the staged edit.");
  m.def(
      "decline", [](std::string_view reason) { return Decline(reason); }, "reason"_a,
      "Drops the staged edit, and resumes the search.");
}

void BindCreating(nb::class_<HeldEdit>& type) {
  type.def("constant", StageConstant, "array"_a, "type"_a = nb::none(),
           "Python's floats become float32. With a type, the numbers are stored as its elements, "
           "and one number fills the tensor.")
      .def(
          "op",
          [](E edit, std::string_view name, const Operands& operands, const Attrs& attrs,
             const ResultTypes& results) {
            const Values values = ValuesOf(operands);
            return Staged(edit, results ? edit->Op(name, values, attrs, ListOf(*results))
                                        : edit->Op(name, values, attrs));
          },
          "name"_a, "operands"_a, "attrs"_a = nb::dict(), "results"_a = nb::none(),
          "A new operator. The types of its results are inferred unless they are given.")
      .def(
          "clone",
          [](E edit, const HeldNode& node, const Operands& operands, const Attrs& changes,
             const ResultTypes& results) {
            const Values values = ValuesOf(operands);
            return Staged(edit, results ? edit->Clone(*node, values, changes, ListOf(*results))
                                        : edit->Clone(*node, values, changes));
          },
          "node"_a, "operands"_a, "changes"_a = nb::dict(), "results"_a = nb::none(),
          "The same operator on other operands, with `changes` applied to its attributes.")
      .def(
          "inline",
          [](E edit, const HeldGraph& callee, const Operands& operands) {
            const Values outputs = edit->Inline(**callee, ValuesOf(operands));
            CheckStaged(*edit);
            return HoldAll<Value>(edit.home(), outputs);
          },
          "callee"_a, "operands"_a, "Copies the nodes of a graph, and gives its outputs.");
}

void BindChanging(nb::class_<HeldEdit>& type) {
  type.def("replace", Replace, "old"_a, "replacement"_a, "exactness"_a = nb::none(),
           "Redirects the uses of a value, or of each result of a node, and accepts.")
      .def(
          "erase", [](E edit, const HeldNode& node) { return edit->Erase(*node); }, "node"_a)
      .def(
          "set_operand",
          [](E edit, const HeldNode& node, int index, const std::optional<AnyValue>& value) {
            edit->SetOperand(*node, index, value ? ValueOf(*value) : Value());
          },
          "node"_a, "index"_a, "value"_a.none())
      .def(
          "set_attr",
          [](E edit, const HeldNode& node, std::string_view key, Attr value) {
            edit->SetAttr(*node, key, std::move(value));
          },
          "node"_a, "key"_a, "value"_a.none())
      .def(
          "set_type",
          [](E edit, const AnyValue& v, const Type& t) { edit->SetType(ValueOf(v), t); }, "value"_a,
          "type"_a)
      .def(
          "set_name",
          [](E edit, const AnyValue& v, std::string_view name) { edit->SetName(ValueOf(v), name); },
          "value"_a, "name"_a)
      .def(
          "set_annotations",
          [](E edit, const AnyValue& v, const Attrs& all) {
            edit->SetAnnotations(ValueOf(v), all);
          },
          "value"_a, "annotations"_a);
}

void BindInterface(nb::class_<HeldEdit>& type) {
  type.def(
          "add_input",
          [](E edit, const Type& t, std::string_view name) {
            return Staged(edit, edit->AddInput(t, name));
          },
          "type"_a, "name"_a)
      .def(
          "remove_input", [](E edit, const HeldValue& input) { edit->RemoveInput(*input); },
          "input"_a)
      .def(
          "replace_input",
          [](E edit, const HeldValue& input, const Type& t) {
            return Staged(edit, edit->ReplaceInput(*input, t));
          },
          "input"_a, "type"_a)
      .def(
          "add_output",
          [](E edit, const AnyValue& value, std::string name) {
            edit->AddOutput({ValueOf(value), std::move(name)});
          },
          "value"_a, "name"_a)
      .def(
          "set_output",
          [](E edit, int index, const AnyValue& v) { edit->SetOutput(index, ValueOf(v)); },
          "index"_a, "value"_a)
      .def("remove_output", [](E edit, int index) { edit->RemoveOutput(index); }, "index"_a);
}

void ApplyEditTo(const AnyGraph& where, const Function<Outcome(HeldEdit)>& stage) {
  const HeldGraph graph = GraphOf(where);
  const Run run(graph.home(), Run::kWrite);
  Check(ApplyEdit(Mutable(graph), [&](Edit& edit) {
    return CallWithEdit(
        graph.home(), edit, [&](nb::handle held) { return stage(held); }, "the function");
  }));
}

}  // namespace

void CheckStaged(const Edit& edit) {
  if (!absl::IsCancelled(edit.status())) Check(edit.status());
}

Outcome OutcomeOf(nb::handle answer, std::string_view who) {
  if (nb::isinstance<Outcome>(answer)) return nb::cast<const Outcome&>(answer);
  const std::string message = std::string(who) + " returned " + nb::inst_name(answer).c_str() +
                              ", not the result of accept(), decline() or edit.replace()";
  throw nb::type_error(message.c_str());
}

Outcome CallWithEdit(const HomePtr& home, Edit& edit,
                     const std::function<nb::object(nb::handle)>& call, std::string_view who) {
  struct Loan {
    nb::object held;
    ~Loan() { nb::inst_ptr<HeldEdit>(held)->edit = nullptr; }
  };
  // The edit has no need of its graph's life, and to ask for the graph has a meaning of its own.
  const Loan loan = {nb::cast(HeldEdit{Place(home, nullptr), &edit})};
  return OutcomeOf(call(loan.held), who);
}

void BindEdits(nb::module_& m) {
  BindOutcome(m);
  nb::class_<HeldContext>(m, "Context", "What the callbacks of one run share.")
      .def(
          "option",
          [](const HeldContext& self, std::string_view name) { return self->option(name); },
          "name"_a, "None if it is not set.")
      .def(
          "warn", [](const HeldContext& self, std::string text) { self->Warn(std::move(text)); },
          "message"_a, "Adds to the report's warnings.");
  nb::class_<HeldEdit> type(
      m, "Edit",
      "Changes to one graph, which are staged first and then committed all or "
      "not at all. It lasts as long as its callback.");
  type.def_prop_ro("graph", [](E edit) { return HoldGraph(edit.home(), edit->graph()); })
      .def_prop_ro("context",
                   [](nb::handle_t<HeldEdit> edit) { return HeldContext{nb::borrow(edit)}; })
      .def(
          "abandon", [](E edit, std::string_view reason) { edit->Abandon(reason); }, "reason"_a,
          "Makes the rule decline, whatever its callback goes on to do.");
  BindCreating(type);
  BindChanging(type);
  BindInterface(type);
  m.def("apply_edit", ApplyEditTo, "where"_a, "stage"_a,
        "Stages and commits one edit outside any rule. A module stands for its main graph.");
}

}  // namespace graft::python
