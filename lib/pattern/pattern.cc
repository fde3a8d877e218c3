// The constructors that give a pattern its structure.

#include "graft/pattern/pattern.h"

#include <algorithm>
#include <utility>

#include "lib/pattern/term.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

using internal::Term;
using internal::TermPtr;
using Kind = Term::Kind;

constexpr int kLongestChain = 256;

TermPtr Make(Term term) { return std::make_shared<const Term>(std::move(term)); }
TermPtr MakeInvalid(std::string why) {
  return Make({.kind = Kind::kInvalid, .text = std::move(why)});
}

template <typename P>
std::vector<TermPtr> TermsOf(const std::vector<P>& patterns) {
  std::vector<TermPtr> terms(patterns.size());
  std::ranges::transform(patterns, terms.begin(), &Pattern::term);
  return terms;
}

OpPattern AnyOperands(internal::OpChoice ops) {
  return OpPattern(Make({.kind = Kind::kOp, .ops = std::move(ops), .any_operands = true}));
}

// Copies `term` with a change to the operator pattern under its tests.
// NOLINTNEXTLINE(misc-no-recursion): as deep as the tests are stacked.
TermPtr ChangeOp(const TermPtr& term, const std::function<void(Term&)>& change) {
  Term copy = *term;
  if (copy.kind == Kind::kOp) {
    change(copy);
  } else if (!copy.children.empty()) {
    copy.children[0] = ChangeOp(copy.children[0], change);
  }
  return Make(std::move(copy));
}

TermPtr WithBody(const TermPtr& node, int index, const Pattern& body) {
  return Make({.kind = Kind::kBody, .children = {node, body.term()}, .index = index});
}

}  // namespace

Pattern internal::Shared(const Pattern& pattern) {
  return Pattern(Make({.kind = Kind::kShared, .children = {pattern.term()}}));
}

Pattern internal::Either(const Pattern& first, const Pattern& second) {
  return Pattern(Make({.kind = Kind::kEither, .children = {first.term(), second.term()}}));
}

Pattern internal::Maybe(const Pattern& pattern) {
  return Pattern(Make({.kind = Kind::kMaybe, .children = {pattern.term()}}));
}

Pattern internal::Dominates(const Pattern& parent, const Pattern& path, const Pattern& child) {
  return Pattern(
      Make({.kind = Kind::kDominates, .children = {child.term(), parent.term(), path.term()}}));
}

ValuePattern NodePattern::result(int index) const { return is_tuple_get_item(*this, index); }

NodePattern OpPattern::operator()(const std::vector<Pattern>& operands) const {
  return NodePattern(ChangeOp(term(), [&](Term& op) {
    op.any_operands = false;
    op.children = TermsOf(operands);
  }));
}

OpPattern OpPattern::commutative(bool commutative) const {
  return OpPattern(ChangeOp(term(), [&](Term& op) { op.ops.commutative = commutative; }));
}

ValuePattern wildcard() { return ValuePattern(Make({.kind = Kind::kWildcard})); }
ConstantPattern is_constant() { return ConstantPattern(Make({.kind = Kind::kConstant})); }

ValuePattern is_var(std::string name) {
  ValuePattern input(Make({.kind = Kind::kInput}));
  if (name.empty()) return input;
  const std::string what = Cat("named ", name);
  return input.where(what, [name = std::move(name)](Value value) { return value.name() == name; });
}

OpPattern is_op(std::string_view name) { return AnyOperands({.names = {std::string(name)}}); }
OpPattern is_op(Trait traits) { return AnyOperands({.traits = traits}); }
OpPattern is_op() { return AnyOperands({}); }

OpPattern is_op(std::initializer_list<std::string_view> names) {
  return is_op(std::vector<std::string>(names.begin(), names.end()));
}

OpPattern is_op(const std::vector<std::string>& names) {
  if (names.empty()) return OpPattern(MakeInvalid("is_op was given an empty list of operators"));
  return AnyOperands({.names = names});
}

OpPattern is_call() { return is_op(Trait::kCall); }
OpPattern is_call(const Pattern& body) { return OpPattern(WithBody(is_call().term(), 0, body)); }

NodePattern is_if(const Pattern& condition, const Pattern& then_body, const Pattern& else_body) {
  const NodePattern node = is_op(Trait::kConditional)(condition, variadic());
  return NodePattern(WithBody(WithBody(node.term(), 0, then_body), 1, else_body));
}

ValuePattern is_tuple_get_item(const Pattern& node, std::optional<int> index) {
  if (index && *index < 0) return ValuePattern(MakeInvalid(Cat("there is no result ", *index)));
  return ValuePattern(
      Make({.kind = Kind::kResult, .children = {node.term()}, .index = index.value_or(-1)}));
}

Pattern is_absent() { return Pattern(Make({.kind = Kind::kAbsent})); }
ListPattern variadic() { return ListPattern(Make({.kind = Kind::kVariadic})); }

ListPattern variadic(const Pattern& element) {
  return ListPattern(Make({.kind = Kind::kVariadic, .children = {element.term()}}));
}

ListPattern is_tuple(const std::vector<Pattern>& fields) {
  return ListPattern(Make({.kind = Kind::kTuple, .children = TermsOf(fields)}));
}
ListPattern is_tuple() { return variadic(); }

NodePattern operator+(const Pattern& a, const Pattern& b) {
  return AnyOperands({.symbol = '+'})(a, b);
}
NodePattern operator-(const Pattern& a, const Pattern& b) {
  return AnyOperands({.symbol = '-'})(a, b);
}
NodePattern operator*(const Pattern& a, const Pattern& b) {
  return AnyOperands({.symbol = '*'})(a, b);
}
NodePattern operator/(const Pattern& a, const Pattern& b) {
  return AnyOperands({.symbol = '/'})(a, b);
}

ListPattern repeated(const Pattern& start, const std::function<Pattern(const ValuePattern&)>& link,
                     int min, int max) {
  if (min < 0 || min > max || max > kLongestChain) {
    return ListPattern(MakeInvalid(
        Cat("a chain cannot have ", min, " to ", max, " links; the limit is ", kLongestChain)));
  }
  std::vector<TermPtr> links = {start.term()};
  for (int i = 0; i < max; ++i) links.push_back(link(ValuePattern(links.back())).term());
  std::ranges::reverse(links);
  return ListPattern(
      Make({.kind = Kind::kChain, .children = std::move(links), .index = max - min + 1}));
}

NodePattern together(const std::vector<NodePattern>& roots) {
  if (roots.empty()) return NodePattern(MakeInvalid("together was given no roots"));
  return NodePattern(Make({.kind = Kind::kTogether, .children = TermsOf(roots)}));
}

}  // namespace graft
