// The pattern language.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "lib/python/binding.h"

namespace graft::python {
namespace {

using enum HeldPattern::Binds;
using P = const HeldPattern&;
using Parts = std::vector<HeldPattern>;

constexpr int kDeepestPattern = 1000;

bool BindsNode(P pattern) { return pattern.binds == kNode || pattern.binds == kOp; }

// A test binds what its pattern binds.
HeldPattern Tested(P self, const Pattern& tested, Parts parts = {}) {
  parts.push_back(self);
  HeldPattern result = HeldPattern::Over(tested, self.binds, parts);
  result.extract = self.extract;
  return result;
}

HeldPattern Either(P first, P second) {
  const auto binds = BindsNode(first) && BindsNode(second) ? kNode : kValue;
  HeldPattern result = HeldPattern::Over(first.pattern | second.pattern, binds, {first, second});
  if (first.extract == second.extract) result.extract = first.extract;
  return result;
}

HeldPattern Where(P self, std::string what, const nb::callable& test) {
  const auto holds = [test = Keep(test), of_node = BindsNode(self)](Value value) {
    const HomePtr home = Run::EnterPython();
    return static_cast<bool>(
        nb::bool_(of_node ? (*test)(Hold(home, value.node())) : (*test)(Hold(home, value))));
  };
  return Tested(self, internal::Where(self.pattern, std::move(what), holds));
}

OpPattern AsOperator(P self) {
  if (self.binds != kOp) throw nb::type_error("the pattern is no operator without operands");
  return OpPattern(self.pattern.term());
}

HeldPattern Dominates(P parent, const std::optional<HeldPattern>& path, P child) {
  const HeldPattern between = path.value_or(HeldPattern{wildcard()});
  return Tested(child, internal::Dominates(parent.pattern, between.pattern, child.pattern),
                {parent, between});
}

HeldPattern ResultOf(P node, std::optional<int> index) {
  return HeldPattern::Over(is_tuple_get_item(node.pattern, index), kValue, {node});
}

void BindTests(nb::class_<HeldPattern>& type) {
  using internal::HasAttrs, internal::HasDType;
  type.def(
          "has_type", [](P p, const Type& t) { return Tested(p, internal::HasType(p.pattern, t)); },
          "type"_a)
      .def(
          "has_dtype", [](P p, DType dtype) { return Tested(p, HasDType(p.pattern, {dtype})); },
          "dtype"_a)
      .def(
          "has_dtype",
          [](P p, std::vector<DType> any) {
            return Tested(p, HasDType(p.pattern, std::move(any)));
          },
          "any"_a)
      .def(
          "has_shape",
          [](P p, const Shape& s) { return Tested(p, internal::HasShape(p.pattern, s)); },
          "shape"_a, "An unknown size equals only an unknown one.")
      .def("has_static_shape", [](P p) { return Tested(p, internal::HasStaticShape(p.pattern)); })
      .def(
          "has_rank", [](P p, int rank) { return Tested(p, internal::HasRank(p.pattern, rank)); },
          "rank"_a)
      .def(
          "is_quantized",
          [](P p, bool is) { return Tested(p, internal::IsQuantized(p.pattern, is)); },
          "quantized"_a = true)
      .def(
          "has_uses", [](P p, int count) { return Tested(p, internal::HasUses(p.pattern, count)); },
          "count"_a, "Being a graph output counts as a use.")
      .def(
          "has_attr", [](P p, const Attrs& attrs) { return Tested(p, HasAttrs(p.pattern, attrs)); },
          "attrs"_a, "Defaults count. On a call, so do the attributes of its callee.")
      .def(
          "has_attr",
          [](P p, const std::string& key, const Attr& value) {
            return Tested(p, HasAttrs(p.pattern, {{key, value}}));
          },
          "key"_a, "value"_a)
      .def(
          "where", Where, "what"_a, "test"_a,
          nb::sig("def where(self, what: str, test: collections.abc.Callable[[typing.Any], object])"
                  " -> Pattern"),
          "Any test of the node or value that the pattern binds. `what` completes 'it is not ...'.")
      .def(
          "shared", [](P p) { return Tested(p, internal::Shared(p.pattern)); },
          "Lets the operator have users outside the match.");
}

template <typename Operator>
HeldPattern Symbolic(P a, P b) {
  return HeldPattern::Over(Operator()(a.pattern, b.pattern), kNode, {a, b});
}

void BindCombinations(nb::class_<HeldPattern>& type) {
  type.def(
          "__call__",
          [](P self, const nb::args& given) {
            Parts parts;
            if (!nb::try_cast(given, parts)) throw nb::type_error("operands must be patterns");
            const Pattern call = AsOperator(self)(PatternsOf(parts));
            parts.push_back(self);
            return HeldPattern::Over(call, kNode, parts);
          },
          nb::sig("def __call__(self, *operands: Pattern) -> Pattern"),
          "The operator with just these operands.")
      .def(
          "commutative", [](P p, bool is) { return Tested(p, AsOperator(p).commutative(is)); },
          "commutative"_a = true, "Whether to try the first two operands swapped as well.")
      .def("result", ResultOf, "index"_a)
      .def(
          "optional",
          [](P self, const Function<HeldPattern(HeldPattern)>& wrap) {
            return Either(self, nb::cast<HeldPattern>(wrap(self)));
          },
          "wrap"_a, "Short for `self | wrap(self)`.")
      .def(
          "dominates",
          [](P self, P parent, const std::optional<HeldPattern>& path) {
            return Dominates(parent, path, self);
          },
          "parent"_a, "path"_a = nb::none())
      .def("__or__", Either, nb::is_operator())
      .def("__add__", Symbolic<std::plus<>>, nb::is_operator())
      .def("__sub__", Symbolic<std::minus<>>, nb::is_operator())
      .def("__mul__", Symbolic<std::multiplies<>>, nb::is_operator())
      .def("__truediv__", Symbolic<std::divides<>>, nb::is_operator())
      .def("__repr__", [](P self) { return Text(ToString(self.pattern)); });
}

void BindLeaves(nb::module_& m) {
  m.def("wildcard", [] { return HeldPattern{wildcard()}; }, "Any value that is present.");
  m.def(
      "is_var", [](std::string name) { return HeldPattern{is_var(std::move(name))}; },
      "name"_a = "", "A graph input; with a name, only that one.");
  m.def(
      "is_constant",
      [](std::optional<double> value, double tolerance) {
        return HeldPattern{value ? is_constant(*value, tolerance) : is_constant()};
      },
      "value"_a = nb::none(), "tolerance"_a = 0.0,
      "A constant; with a value, one whose every element stands for that.");
  m.def(
      "is_expr", [](const AnyValue& value) { return HeldPattern{is_expr(ValueOf(value))}; },
      "value"_a, "A value computed as this one is.");
  m.def(
      "is_expr", [](Tensor array) { return HeldPattern{is_expr(std::move(array))}; }, "array"_a,
      "A constant equal to this in type, shape and elements.");
  m.def("is_absent", [] { return HeldPattern{is_absent()}; }, "An operand that is left out.");
}

void BindOperators(nb::module_& m) {
  m.def("is_op", [] { return HeldPattern{is_op(), kOp}; }, "Any operator, unknown ones included.");
  m.def(
      "is_op", [](std::string_view name) { return HeldPattern{is_op(name), kOp}; }, "name"_a,
      "That operator, with any operands. Call the pattern to give it some.");
  m.def(
      "is_op", [](const std::vector<std::string>& names) { return HeldPattern{is_op(names), kOp}; },
      "names"_a, "Any one of several.");
  m.def(
      "is_op", [](Trait traits) { return HeldPattern{is_op(traits), kOp}; }, "traits"_a,
      "Any operator with all of these traits.");
  m.def(
      "is_call",
      [](const std::optional<HeldPattern>& body) {
        return body ? HeldPattern::Over(is_call(body->pattern), kOp, {*body})
                    : HeldPattern{is_call(), kOp};
      },
      "body"_a = nb::none(), "A call of a graph, whose first output matches `body`.");
  m.def(
      "is_composite",
      [](std::string name) { return HeldPattern{is_composite(std::move(name)), kOp}; }, "name"_a,
      "A call of the composite of that name.");
  m.def(
      "is_if",
      [](P test, P yes, P no) {
        return HeldPattern::Over(is_if(test.pattern, yes.pattern, no.pattern), kNode,
                                 {test, yes, no});
      },
      "condition"_a, "then_body"_a, "else_body"_a,
      "A conditional whose branches' first outputs match.");
  m.def("is_tuple_get_item", ResultOf, "node"_a, "index"_a = nb::none(),
        "That result of a node, or any of its results.");
}

HeldPattern Repeated(P start, const Function<HeldPattern(HeldPattern)>& link, int min, int max) {
  HeldPattern last = start;
  const auto next = [&](const ValuePattern& value) {
    last = nb::cast<HeldPattern>(link(HeldPattern{.pattern = value, .depth = last.depth}));
    return last.pattern;
  };
  const Pattern chain = repeated(start.pattern, next, min, max);
  return HeldPattern::Over(chain, kList, {last});
}

void BindLists(nb::module_& m) {
  m.def(
      "maybe", [](P p) { return Tested(p, internal::Maybe(p.pattern)); }, "pattern"_a,
      "An operand that matches, or is absent. The match then gives None.");
  m.def(
      "variadic",
      [](const std::optional<HeldPattern>& element) {
        return element ? HeldPattern::Over(variadic(element->pattern), kList, {*element})
                       : HeldPattern{variadic(), kList};
      },
      "element"_a = nb::none(), "Any number of operands, each of which matches `element`.");
  m.def(
      "is_tuple",
      [](const std::optional<Parts>& fields) {
        return fields ? HeldPattern::Over(is_tuple(PatternsOf(*fields)), kList, *fields)
                      : HeldPattern{is_tuple(), kList};
      },
      "fields"_a = nb::none(), "These operands in a row, or any.");
  m.def("repeated", Repeated, "start"_a, "link"_a, "min"_a, "max"_a,
        "`link` applied to `start` so many times, the longest chain first.");
  m.def("dominates", Dominates, "parent"_a, "path"_a.none(), "child"_a,
        "A region that fans out from `parent` and joins again at `child`.");
  m.def(
      "together",
      [](const Parts& parts) {
        std::vector<NodePattern> roots;
        roots.reserve(parts.size());
        for (P part : parts) roots.emplace_back(part.pattern.term());
        return HeldPattern::Over(together(roots), kNode, parts);
      },
      "roots"_a, "Several roots. Each after the first must share a pattern with an earlier one.");
}

}  // namespace

HeldPattern HeldPattern::Over(const Pattern& pattern, Binds binds, const Parts& parts) {
  int depth = 0;
  for (P part : parts) depth = std::max(depth, part.depth + 1);
  if (depth > kDeepestPattern)
    Raise("a pattern may be " + std::to_string(kDeepestPattern) + " deep at most");
  return {.pattern = pattern, .binds = binds, .depth = depth};
}

std::vector<Pattern> PatternsOf(const Parts& patterns) {
  std::vector<Pattern> plain;
  plain.reserve(patterns.size());
  for (P each : patterns) plain.push_back(each.pattern);
  return plain;
}

void BindPatterns(nb::module_& m) {
  nb::class_<HeldPattern> type(m, "Pattern",
                               "An immutable pattern. One that is used twice means one value. A "
                               "method gives a new pattern that binds the same.");
  BindTests(type);
  BindCombinations(type);
  BindLeaves(m);
  BindOperators(m);
  BindLists(m);
}

}  // namespace graft::python
