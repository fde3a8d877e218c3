// The constructors that test a value: its type, its attributes, its elements.

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "graft/ir/graph.h"
#include "graft/ir/limits.h"
#include "graft/ir/module.h"
#include "graft/pattern/pattern.h"
#include "lib/ir/spelling.h"
#include "lib/ir/storage.h"
#include "lib/pattern/term.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

using internal::Looked;
using internal::Term;

constexpr size_t kLargestExpression = 1000;

Pattern Test(const Pattern& pattern, std::string text, std::string what, Attr wish,
             std::function<bool(Value)> test, Looked looks = Looked::kNear) {
  return Pattern(std::make_shared<const Term>(Term{.kind = Term::Kind::kTest,
                                                   .children = {pattern.term()},
                                                   .text = std::move(text),
                                                   .what = std::move(what),
                                                   .test = std::move(test),
                                                   .looks = looks,
                                                   .wish = std::move(wish)}));
}

const Attr& AttrOfNodeOrCallee(Node node, std::string_view key) {
  const Attr& own = node.attr(key);
  const Module* module = node.graph().module();
  if (!own.is_none() || !node.has(Trait::kCall) || node.op().graph_attrs.empty()) return own;
  const Graph* callee =
      module != nullptr ? module->Find(node.attr(node.op().graph_attrs[0]).as_graph()) : nullptr;
  return callee != nullptr ? callee->attrs()[key] : own;
}

// Numbers compare by value, and 0.1 finds the 0.1f that a file stored.
bool AttrMatches(const Attr& actual, const Attr& wanted) {
  const auto is_number = [](const Attr& attr) {
    return attr.kind() >= Attr::Kind::kBool && attr.kind() <= Attr::Kind::kFloat;
  };
  if (!is_number(actual) || !is_number(wanted)) return actual == wanted;
  if (actual.kind() != Attr::Kind::kFloat && wanted.kind() != Attr::Kind::kFloat) {
    return actual.as_int() == wanted.as_int();
  }
  return actual.as_float() == wanted.as_float() ||
         actual.as_float() == static_cast<float>(wanted.as_float());
}

bool AllElementsAre(const Tensor& tensor, double wanted, double tolerance) {
  // The number is written as a double, and means the nearest one that the tensor can hold.
  if (IsFloat(tensor.dtype()) && !tensor.type().is_quantized()) {
    const Tensor nearest = Tensor::FromDoubles(Type(tensor.dtype(), {}), std::span(&wanted, 1));
    const double stored = nearest.splat().value_or(wanted);
    if (std::isfinite(stored) && stored != 0) wanted = stored;
  }
  const auto is_close = [&](double x) { return x == wanted || std::abs(x - wanted) <= tolerance; };
  if (const std::optional<double> splat = tensor.splat()) return is_close(*splat);
  if (tolerance == 0) return false;
  std::vector<double> numbers = tensor.ToDoubles().value_or(std::vector<double>());
  if (const Quantization* quantization = tensor.type().quantization()) {
    const size_t slices = quantization->scales.size();
    size_t run = 1;
    for (int i = quantization->axis + 1; i < tensor.type().rank(); ++i) run *= tensor.shape()[i];
    for (size_t i = 0; i < numbers.size(); ++i) {
      const size_t slice = i / run % slices;
      numbers[i] = quantization->scales[slice] *
                   (numbers[i] - static_cast<double>(quantization->zero_points[slice]));
    }
  }
  return !numbers.empty() && std::ranges::all_of(numbers, is_close);
}

// `operands` has a pattern for each of the node's operands.
Pattern SameNode(Node node, const absl::flat_hash_map<Node, Pattern>& patterns) {
  if (node.result().is_constant()) return is_expr(node.graph().storage().TensorOf(node.id()));
  if (node.result().is_input())
    return is_var(std::string(node.result().name())).has_type(node.type());
  std::vector<Pattern> operands;
  for (const Value operand : node.operands()) {
    operands.push_back(
        !operand ? is_absent()
                 : is_tuple_get_item(patterns.at(operand.node()), operand.result_index()));
  }
  const auto is_same = [name = node.op().name, attrs = node.attrs()](Node other) {
    return other.is(name) && other.attrs() == attrs;
  };
  return is_op()
      .commutative(false)(operands)
      .where(Cat(node.op().name, " with ", ToString(node.attrs())), is_same)
      .shared();
}

}  // namespace

namespace internal {

Pattern HasType(const Pattern& pattern, const Type& type) {
  return Test(pattern, Cat("has_type(", ToString(type), ")"), Cat("of type ", ToString(type)), type,
              [type](Value value) { return value.type() == type; });
}

Pattern HasDType(const Pattern& pattern, std::vector<DType> dtypes) {
  const std::string names = absl::StrJoin(
      dtypes, " or ", [](std::string* out, DType dtype) { *out += DTypeName(dtype); });
  Attr wish = dtypes.size() == 1 ? Attr(Type(dtypes[0], Shape::Unranked())) : Attr();
  return Test(pattern, Cat("has_dtype(", names, ")"), names, std::move(wish),
              [any = std::move(dtypes)](Value value) {
                return std::ranges::find(any, value.dtype()) != any.end();
              });
}

Pattern HasShape(const Pattern& pattern, const Shape& shape) {
  return Test(pattern, Cat("has_shape(", ToString(shape), ")"), Cat("of shape ", ToString(shape)),
              Type(DType::kUnknown, shape),
              [shape](Value value) { return value.shape() == shape; });
}

Pattern HasStaticShape(const Pattern& pattern) {
  return Test(pattern, "has_static_shape()", "of a static shape", {},
              [](Value value) { return value.shape().is_static(); });
}

Pattern HasRank(const Pattern& pattern, int rank) {
  const Shape open = Dims(std::clamp(rank, 0, kMaxRank), kDynamic);
  return Test(pattern, Cat("has_rank(", rank, ")"), Cat("of rank ", rank),
              Type(DType::kUnknown, open), [rank](Value value) { return value.rank() == rank; });
}

Pattern IsQuantized(const Pattern& pattern, bool quantized) {
  return Test(pattern, quantized ? "is_quantized()" : "is_quantized(false)",
              quantized ? "quantized" : "free of quantization", {},
              [quantized](Value value) { return value.type().is_quantized() == quantized; });
}

Pattern HasUses(const Pattern& pattern, int count) {
  return Test(
      pattern, Cat("has_uses(", count, ")"), Cat("used exactly ", count, " times"), {},
      [count](Value value) {
        int seen = 0;
        for (auto at = value.uses().begin(); at != Uses::end() && seen <= count; ++at) ++seen;
        return seen == count;
      },
      Looked::kFar);
}

Pattern HasAttrs(const Pattern& pattern, const Attrs& attrs) {
  const std::string spelled = graft::ToString(attrs);
  std::vector<Attr> wish;
  for (const auto& [key, value] : attrs) wish.insert(wish.end(), {key, value});
  return Test(pattern, Cat("has_attr(", spelled, ")"), Cat("a node with ", spelled),
              std::move(wish), [attrs](Value value) {
                return std::ranges::all_of(attrs, [&](const Attrs::Entry& wanted) {
                  return AttrMatches(AttrOfNodeOrCallee(value.node(), wanted.first), wanted.second);
                });
              });
}

Attrs WishedAttrs(const Term& term) {
  Attrs attrs;
  const std::vector<Attr> list = term.wish.as_list();
  for (size_t i = 1; i < list.size(); i += 2) attrs.Set(list[i - 1].as_string(), list[i]);
  return attrs;
}

Pattern Where(const Pattern& pattern, std::string what, std::function<bool(Value)> test,
              Attr wish) {
  return Test(pattern, "", std::move(what), std::move(wish), std::move(test), Looked::kAtTests);
}

}  // namespace internal

ConstantPattern is_constant(double value, double tolerance) {
  const std::string number = internal::Shortest(value) +
                             (tolerance == 0 ? "" : " within " + internal::Shortest(tolerance));
  const auto test = [=](Value constant) {
    return constant.constant() != nullptr && AllElementsAre(*constant.constant(), value, tolerance);
  };
  return ConstantPattern(
      Test(is_constant(), Cat("is(", number, ")"), "all " + number, value, test).term());
}

ConstantPattern is_expr(Tensor tensor) {
  const std::string spelled = internal::SpellTensor(tensor, internal::Detail::kBrief);
  const auto test = [tensor](Value constant) {
    return constant.graph().storage().TensorOf(constant.id()) == tensor;
  };
  return ConstantPattern(
      Test(is_constant(), Cat("is(", spelled, ")"), spelled, std::move(tensor), test).term());
}

ValuePattern is_expr(Value value) {
  const auto invalid = [](std::string why) {
    return ValuePattern(
        std::make_shared<const Term>(Term{.kind = Term::Kind::kInvalid, .text = std::move(why)}));
  };
  if (!value.is_alive()) return invalid("is_expr was given a null or stale value");
  absl::flat_hash_map<Node, Pattern> patterns;
  std::vector<Node> stack = {value.node()};
  while (!stack.empty()) {
    if (patterns.size() + stack.size() > kLargestExpression) {
      return invalid(Cat("is_expr takes at most ", kLargestExpression, " nodes"));
    }
    const Values operands = stack.back().operands();
    const auto* open = std::ranges::find_if(
        operands, [&](Value operand) { return operand && !patterns.contains(operand.node()); });
    if (open != operands.end()) {
      stack.push_back(open->node());
    } else {
      patterns.emplace(stack.back(), SameNode(stack.back(), patterns));
      stack.pop_back();
    }
  }
  return is_tuple_get_item(patterns.at(value.node()), value.result_index());
}

OpPattern is_composite(std::string name) {
  const std::string what = Cat("the composite ", name);
  const auto test = [name = std::move(name)](Node call) {
    return AttrOfNodeOrCallee(call, call.op().composite_attr).as_string() == name;
  };
  return OpPattern(is_call().where(what, test).term());
}

}  // namespace graft
