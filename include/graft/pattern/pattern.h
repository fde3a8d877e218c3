// The pattern language. docs/patterns.md is its reference.
//
// A pattern is immutable data behind a handle, whose class says what `match[pattern]` gives.
// One handle used twice means one value. Methods never change a pattern: they return a new one
// that binds the same value, so the handle that they were called on can still be looked up.
//
// Building a pattern cannot fail. Compiling it finds unknown operators and wrong arities.

#ifndef GRAFT_PATTERN_PATTERN_H_
#define GRAFT_PATTERN_PATTERN_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graft/ir/attr.h"
#include "graft/ir/node.h"
#include "graft/ir/op.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft {

namespace internal {
struct Term;
using TermPtr = std::shared_ptr<const Term>;
}  // namespace internal

// Any pattern. It binds a value.
class Pattern {
 public:
  // Internal.
  explicit Pattern(internal::TermPtr term) : term_(std::move(term)) {}
  const internal::TermPtr& term() const { return term_; }

 private:
  internal::TermPtr term_;
};

namespace internal {
Pattern HasType(const Pattern& pattern, const Type& type);
Pattern HasDType(const Pattern& pattern, std::vector<DType> dtypes);
Pattern HasShape(const Pattern& pattern, const Shape& shape);
Pattern HasStaticShape(const Pattern& pattern);
Pattern HasRank(const Pattern& pattern, int rank);
Pattern IsQuantized(const Pattern& pattern, bool quantized);
Pattern HasUses(const Pattern& pattern, int count);
Pattern HasAttrs(const Pattern& pattern, const Attrs& attrs);
Pattern Where(const Pattern& pattern, std::string what, std::function<bool(Value)> test,
              Attr wish = {});
Pattern Shared(const Pattern& pattern);
Pattern Either(const Pattern& first, const Pattern& second);
Pattern Dominates(const Pattern& parent, const Pattern& path, const Pattern& child);
}  // namespace internal

class ValuePattern;

// The tests that every pattern offers. Each keeps the class of the handle.
template <typename Self>
class PatternMethods : public Pattern {
 public:
  using Pattern::Pattern;

  // Types and shapes must agree exactly: an unknown dimension equals only an unknown one.
  Self has_type(const Type& type) const { return As(internal::HasType(*this, type)); }
  Self has_dtype(DType dtype) const { return As(internal::HasDType(*this, {dtype})); }
  Self has_dtype(std::initializer_list<DType> any) const {
    return As(internal::HasDType(*this, any));
  }
  Self has_shape(const Shape& shape) const { return As(internal::HasShape(*this, shape)); }
  Self has_static_shape() const { return As(internal::HasStaticShape(*this)); }
  Self has_rank(int rank) const { return As(internal::HasRank(*this, rank)); }
  Self is_quantized(bool quantized = true) const {
    return As(internal::IsQuantized(*this, quantized));
  }
  // Being a graph output counts as a use.
  Self has_uses(int count) const { return As(internal::HasUses(*this, count)); }
  // Defaults count. On a call, so do the attributes of its callee.
  Self has_attr(const Attrs& attrs) const { return As(internal::HasAttrs(*this, attrs)); }
  Self has_attr(std::string key, Attr value) const {
    return has_attr(Attrs{{std::move(key), std::move(value)}});
  }

  // Any test of a `Value` or a `Node`. `what` completes "it is not ..." in explanations.
  // The test may run any number of times, on any thread.
  template <typename Test>
  Self where(std::string what, Test test) const {
    if constexpr (std::invocable<Test, Value>) {
      return As(internal::Where(*this, std::move(what), std::move(test)));
    } else {
      return where(std::move(what), [test = std::move(test)](Value value) mutable -> bool {
        return std::invoke(test, value.node());
      });
    }
  }

  // Lets the operator have users outside the match.
  Self shared() const { return As(internal::Shared(*this)); }

  // Short for `*this | wrap(*this)`.
  template <typename Wrap>
  auto optional(Wrap wrap) const {
    return As(*this) | wrap(As(*this));
  }

  // See the function `dominates`.
  Self dominates(const Pattern& parent, const Pattern& path) const {
    return As(internal::Dominates(parent, path, *this));
  }
  Self dominates(const Pattern& parent) const;

 private:
  static Self As(const Pattern& pattern) { return Self(pattern.term()); }
};

// Binds a `Value`.
class ValuePattern : public PatternMethods<ValuePattern> {
 public:
  using PatternMethods::PatternMethods;
  ValuePattern(const Pattern& pattern) : PatternMethods(pattern.term()) {}
};

// Binds a `ConstantValue`.
class ConstantPattern : public PatternMethods<ConstantPattern> {
 public:
  using PatternMethods::PatternMethods;
};

// Binds a `Node`. As an operand it stands for that node's first result.
class NodePattern : public PatternMethods<NodePattern> {
 public:
  using PatternMethods::PatternMethods;

  // Short for `is_tuple_get_item(*this, index)`.
  ValuePattern result(int index) const;
};

// Binds a list of values.
class ListPattern : public Pattern {
 public:
  using Pattern::Pattern;
};

// Binds what `P` binds, or nothing.
template <typename P>
class MaybePattern : public Pattern {
 public:
  MaybePattern(internal::TermPtr term, P present)
      : Pattern(std::move(term)), present_(std::move(present)) {}
  const P& present() const { return present_; }

 private:
  P present_;
};

// An operator with any operands. Calling it gives a new pattern that has just those operands.
class OpPattern : public NodePattern {
 public:
  using NodePattern::NodePattern;

  template <std::derived_from<Pattern>... Operands>
  NodePattern operator()(const Operands&... operands) const {
    return (*this)(std::vector<Pattern>{operands...});
  }
  NodePattern operator()(const std::vector<Pattern>& operands) const;

  // Whether to try the first two operands swapped as well, whatever the operator's traits say.
  OpPattern commutative(bool commutative = true) const;
};

// Leaves. They cover nothing, so any number of matches can share what they bind.

// Any value that is present.
ValuePattern wildcard();
// A graph input; with a name, only that one.
ValuePattern is_var(std::string name = {});
ConstantPattern is_constant();
// A constant whose every element stands for `value`, give or take `tolerance`.
ConstantPattern is_constant(double value, double tolerance = 0);
// A constant equal to `tensor` in type, shape and elements.
ConstantPattern is_expr(Tensor tensor);
// A value computed as `value` is, from equal constants and from inputs of the same names.
ValuePattern is_expr(Value value);

// Operators.

OpPattern is_op(std::string_view name);
// Any one of several.
OpPattern is_op(std::initializer_list<std::string_view> names);
OpPattern is_op(const std::vector<std::string>& names);
// Any registered operator with all of these traits.
OpPattern is_op(Trait traits);
// Any operator at all, unknown ones included.
OpPattern is_op();

// A call of a graph. With `body`, one whose first output matches that; its bindings stay inside.
OpPattern is_call();
OpPattern is_call(const Pattern& body);
// A call of the composite `name`.
OpPattern is_composite(std::string name);
// A conditional whose branches' first outputs match `then_body` and `else_body`.
NodePattern is_if(const Pattern& condition, const Pattern& then_body, const Pattern& else_body);

// Result `index` of a node, or any of its results.
ValuePattern is_tuple_get_item(const Pattern& node, std::optional<int> index = std::nullopt);

// Operand lists. These are allowed only among the operands of an operator.

// An operand that is absent, or lies beyond the last.
Pattern is_absent();
namespace internal {
Pattern Maybe(const Pattern& pattern);
}  // namespace internal
// An operand that matches `pattern` or is absent.
template <std::derived_from<Pattern> P>
MaybePattern<P> maybe(const P& pattern) {
  return MaybePattern<P>(internal::Maybe(pattern).term(), pattern);
}
// Any number of operands, once in a list.
ListPattern variadic();
// The same, each matching `element`. Handles used only inside it bind anew for each operand.
ListPattern variadic(const Pattern& element);
// These operands in a row, which is what a tuple operand is here; without fields, any operands.
ListPattern is_tuple(const std::vector<Pattern>& fields);
ListPattern is_tuple();

// Combinations.

// `first`, or failing that `second`.
template <std::derived_from<Pattern> A, std::derived_from<Pattern> B>
auto operator|(const A& first, const B& second) {
  const internal::TermPtr term = internal::Either(first, second).term();
  if constexpr (std::derived_from<A, NodePattern> && std::derived_from<B, NodePattern>) {
    return NodePattern(term);
  } else if constexpr (std::same_as<A, B> && std::derived_from<A, PatternMethods<A>>) {
    return A(term);
  } else {
    return ValuePattern(term);
  }
}

// The operators to which each dialect gives these symbols; see `OpDef::symbol`.
NodePattern operator+(const Pattern& a, const Pattern& b);
NodePattern operator-(const Pattern& a, const Pattern& b);
NodePattern operator*(const Pattern& a, const Pattern& b);
NodePattern operator/(const Pattern& a, const Pattern& b);

// `link` applied to `start` from `min` to `max` times, the longest chain first. It binds the value
// of each link, from `start` onward.
ListPattern repeated(const Pattern& start, const std::function<Pattern(const ValuePattern&)>& link,
                     int min, int max);

// A region that fans out from `parent` and joins again at `child`. Each operator in between matches
// `path`, and no value leaves the region except through `child`.
template <std::derived_from<Pattern> Child>
auto dominates(const Pattern& parent, const Pattern& path, const Child& child) {
  return child.dominates(parent, path);
}

// Several roots, all different nodes. The first is the match's root. Each of the others must share
// a handle with one before it, and is found among the users of that value.
NodePattern together(const std::vector<NodePattern>& roots);

// Reads like the code that built it: `relu(add(conv(_, const), const))`.
std::string ToString(const Pattern& pattern);

template <typename Self>
Self PatternMethods<Self>::dominates(const Pattern& parent) const {
  return dominates(parent, wildcard());
}

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_PATTERN_PATTERN_H_
