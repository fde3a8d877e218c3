#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "graft/graft.h"
#include "gtest/gtest.h"
#include "test/support/status.h"
#include "test/support/toy.h"

namespace graft::test {
namespace {

std::string Names(const std::vector<Value>& values) {
  return absl::StrJoin(values, " ", [](std::string* out, Value value) { *out += value.name(); });
}

// The names of the roots at which the pattern matches.
std::string Roots(const Module& module, const Pattern& pattern, const MatchOptions& options = {}) {
  std::vector<Value> roots;
  for (const Match& match : Must(FindAll(module.graph(0), pattern, options)))
    roots.push_back(match.root());
  return Names(roots);
}

std::vector<Match> Bindings(const Module& module, const Pattern& pattern, const char* root) {
  return Must(Matcher::Compile(Toy(), pattern)).BindingsAt(Named(module.graph(0), root).node());
}

std::string NearestMiss(const Module& module, const Pattern& pattern) {
  return Must(Matcher::Compile(Toy(), pattern)).Explain(module.graph(0)).at(0).reason;
}

TEST(Pattern, AnythingCanBeARoot) {
  const Module module = Parse("%a = neg(%x) store(%a) %u = unknown(%a) : f32[] return %a");
  EXPECT_EQ(Roots(module, is_var()), "x y");
  EXPECT_EQ(Roots(module, is_var("y")), "y");
  EXPECT_EQ(Roots(module, is_constant()), "c1 c2 c3");
  EXPECT_EQ(Roots(module, is_op()), "a  u");
  EXPECT_EQ(Roots(module, wildcard()), "x y c1 c2 c3 a  u");
  EXPECT_EQ(Must(FindAll(module.graph(0), is_op("store")(wildcard()))).size(), 1);
}

TEST(Pattern, OneHandleMeansOneValue) {
  const Module module = Parse("%a = sub(%x, %x) %b = sub(%x, %y) return");
  const auto x = wildcard();
  EXPECT_EQ(Roots(module, x - x), "a");
  EXPECT_EQ(Roots(module, wildcard() - wildcard()), "a b");
}

TEST(Pattern, BacktracksIntoOperandsThatHadMatched) {
  const Module module = Parse("%s = add(%x, %y) %d = sub(%s, %y) return %d");
  const auto x = wildcard();
  const auto y = wildcard();
  EXPECT_EQ(Bindings(module, (x + y) - x, "d").at(0)[y].name(), "x");
  EXPECT_EQ(Roots(module, is_op("add").commutative(false)(x, y) - x), "");
  EXPECT_EQ(Roots(module, is_op("sub").commutative()(is_var(), is_op("add"))), "d");
}

TEST(Pattern, NeverReassociates) {
  const Module module = Parse("%q = div(%y, %c1) %p = mul(%x, %q) return %p");
  EXPECT_EQ(Roots(module, (wildcard() * wildcard()) / wildcard()), "");
}

TEST(Pattern, TestsTypesUsesAndAttributes) {
  const Module module = Parse(R"(
      %a = leaky(%x)
      %b = leaky(%a) {alpha = 0.10000000149011612}
      %q = cast(%a) : i8[?,2]<0.5:0>
      return)");
  const auto op = is_op();
  EXPECT_EQ(Roots(module, op.has_attr("alpha", 0.25)), "a");
  EXPECT_EQ(Roots(module, op.has_attr("alpha", 0.1)), "b");
  EXPECT_EQ(Roots(module, op.has_dtype({DType::kInt8, DType::kBool}).has_rank(2).is_quantized()),
            "q");
  EXPECT_EQ(Roots(module, op.has_shape({kDynamic, 2})), "q");
  EXPECT_EQ(Roots(module, op.has_shape({1, 2})), "");
  EXPECT_EQ(Roots(module, op.has_type(Type(DType::kFloat32, {4})).has_static_shape()), "a b");
  EXPECT_EQ(Roots(module, op.has_uses(2)), "a");
  EXPECT_EQ(Roots(module, op.where("first", [](Node node) { return node.operand(0).is_input(); })),
            "a");
  EXPECT_EQ(Roots(module, is_op(Trait::kElementwise)), "a b");
  EXPECT_EQ(Roots(module, is_op({"cast", "neg"})), "q");
}

TEST(Pattern, MatchesConstantsByValue) {
  const Module module = Parse(R"(
      %tenth = constant f16[] [0.1]
      %near = constant f32[2] [1.999, 2.001]
      %q = constant i8[2]<axis 0, 0.5:0, 0.25:-1> [4, 7]
      %int = constant i32[4] splat 2
      %none = constant f32[4] opaque "m"
      return)");
  EXPECT_EQ(Roots(module, is_constant(0.1)), "tenth");
  EXPECT_EQ(Roots(module, is_constant(2)), "c2 int");
  EXPECT_EQ(Roots(module, is_constant(2, 0.01)), "c2 near q int");
  EXPECT_EQ(Roots(module, is_expr(Splat(2))), "c2");
}

TEST(Pattern, IsExprComparesStructure) {
  const Module model = Parse("%n = neg(%x) %a = add(%n, %c1) return %a");
  const Module module = Parse(R"(
      %one = constant f32[4] splat 1
      %n = neg(%x) %m = neg(%y)
      %same = add(%n, %one) %other = add(%n, %c2) %input = add(%m, %c1) %swapped = add(%c1, %n)
      return)");
  EXPECT_EQ(Roots(module, is_expr(model.graph(0).output(0).value)), "same");
}

TEST(Pattern, AbsentOperands) {
  const Module module =
      Parse("%a = dense(%x, %c1) %b = dense(%x, %c1, _) %c = dense(%x, %c1, %c2) return");
  const auto dense = is_op("dense");
  const auto bias = maybe(is_constant());
  EXPECT_EQ(Roots(module, dense(wildcard(), wildcard())), "a b");
  EXPECT_EQ(Roots(module, dense(wildcard(), wildcard(), is_absent())), "a b");
  EXPECT_EQ(Roots(module, dense(wildcard(), wildcard(), wildcard())), "c");
  const auto pattern = dense(wildcard(), wildcard(), bias);
  EXPECT_EQ(Bindings(module, pattern, "b").at(0)[bias], std::nullopt);
  EXPECT_EQ(Bindings(module, pattern, "c").at(0)[bias].value().tensor(), Splat(2));
}

TEST(Pattern, VariadicOperandsAndTuples) {
  const Module module = Parse(R"(
      %a = mul(%c1, %x) %b = mul(%y, %c1) %k = concat(%c3, %a, %b, %x)
      %d = mul(%x, %c1) %e = mul(%x, %c2) %j = concat(%c3, %d, %e, %x)
      return)");
  const auto concat = is_op("concat");
  const auto term = is_var();
  const auto list = variadic(term * is_constant());
  const auto pattern = concat(is_constant(), list, wildcard());
  EXPECT_EQ(Roots(module, pattern), "k j");
  EXPECT_EQ(Names(Bindings(module, pattern, "k").at(0)[list]), "a b");
  EXPECT_EQ(Names(Bindings(module, pattern, "k").at(0).all(term)), "x y");
  // A handle that is also used outside the list is the same for every element.
  EXPECT_EQ(Roots(module, concat(wildcard(), variadic(term * is_constant()), term)), "j");

  const auto tuple = is_tuple({is_constant(), variadic()});
  EXPECT_EQ(Names(Bindings(module, concat(tuple), "j").at(0)[tuple]), "c3 d e x");
  EXPECT_EQ(Roots(module, concat(is_tuple({wildcard(), wildcard()}))), "");
}

TEST(Pattern, ResultsOfOneNode) {
  const Module module =
      Parse("%p, %q = split(%x) %a = sub(%p, %q) %r, %s = split(%y) %b = neg(%s) return");
  const auto split = is_op("split");
  EXPECT_EQ(Roots(module, split.result(0) - split.result(1)), "a");
  EXPECT_EQ(Roots(module, is_op("neg")(split)), "");
  EXPECT_EQ(Roots(module, is_op("neg")(is_tuple_get_item(split))), "b");
  EXPECT_EQ(Roots(module, split.result(1).has_uses(1)), "p r");
}

TEST(Pattern, OptionalAndRepeatedTakeTheirAlternativesInOrder) {
  const Module module =
      Parse("%a = conv(%x, %c1) %b = relu(%a) %c = relu(%b) %d = relu(%c) return %d");
  const auto relu = [](const Pattern& x) { return is_op("relu")(x); };
  EXPECT_EQ(Roots(module, is_op("conv").optional(relu)), "a b");
  EXPECT_EQ(Roots(module, repeated(is_op("conv"), relu, 2, 3)), "c d");
  const auto chain = repeated(wildcard(), relu, 1, 2);
  const std::vector<Match> bindings = Bindings(module, chain, "d");
  ASSERT_EQ(bindings.size(), 2);
  EXPECT_EQ(Names(bindings[0][chain]), "c d");
  EXPECT_EQ(Names(bindings[1][chain]), "d");
}

TEST(Pattern, CoveredNodesMayNotBeUsedOutside) {
  const Module module = Parse(R"(
      %a = neg(%x) %b = relu(%a) %c = tanh(%a)
      %d = neg(%y) %e = relu(%d)
      %f = neg(%y) %g = relu(%f) %h = add(%f, %g)
      return %d)");
  const auto neg = is_op("neg");
  EXPECT_EQ(Roots(module, is_op("relu")(neg)), "");
  EXPECT_EQ(Roots(module, is_op("relu")(neg.shared())), "b e g");
  EXPECT_EQ(Roots(module, is_op("relu")(neg), {.allow_outside_users = true}), "b e g");
  EXPECT_EQ(Roots(module, neg + is_op("relu")(neg)), "h");
}

TEST(Pattern, Dominates) {
  const std::string diamond =
      "%p = conv(%x, %c1) %l = relu(%p) %m = mul(%l, %c2) %r = tanh(%p) %j = add(%m, %r) ";
  const auto conv = is_op("conv");
  const auto path = is_op(Trait::kElementwise);
  const auto pattern = dominates(conv, path, is_op("add"));
  const Module module = Parse(diamond + "return %j");
  const Match match = Bindings(module, pattern, "j").at(0);
  EXPECT_EQ(match[conv].result().name(), "p");
  EXPECT_EQ(Names(match.all(path)), "l m r");
  EXPECT_EQ(match.covered().size(), 5);
  EXPECT_EQ(Roots(module, is_op("add").dominates(conv)), "j");

  EXPECT_EQ(NearestMiss(Parse(diamond + "%z = neg(%l) return %j"), pattern),
            "%l is also used by %z");
  EXPECT_EQ(NearestMiss(Parse(diamond + "return %j, %p"), pattern),
            "%p is also an output of the graph");
  EXPECT_EQ(NearestMiss(module, dominates(conv, is_op({"mul", "tanh"}), is_op("add"))),
            "%l is relu, neither parent nor path");
  EXPECT_EQ(
      Roots(Parse("%p = conv(%x, %c1) %q = conv(%x, %c1) %j = add(%p, %q) return %j"), pattern),
      "");
}

TEST(Pattern, SeveralRootsAreFoundThroughASharedValue) {
  const Module module = Parse(R"(
      %a = conv(%x, %c1) %b = conv(%x, %c2) %r = relu(%b) %c = conv(%x, %c3) %d = conv(%y, %c1)
      return %a, %r, %c, %d)");
  const auto x = wildcard();
  const auto conv = [&] { return is_op("conv")(x, is_constant()); };
  EXPECT_EQ(Roots(module, together({conv(), conv(), conv()})), "a b c");
  EXPECT_EQ(Bindings(module, together({conv(), conv(), conv()}), "a").size(), 2);
  EXPECT_EQ(Roots(module, together({conv(), conv(), conv(), conv()})), "");
  const auto relu = is_op("relu")(conv());
  EXPECT_EQ(Bindings(module, together({conv(), relu}), "a").at(0)[relu].result().name(), "r");
}

TEST(Pattern, CallsAndConditionals) {
  const Module module = Parse(R"(
      %a = call(%x) {callee = @f} : f32[4]
      %b = call(%x) {callee = @g} : f32[4]
      %i = if(%c1, %x) {then = @f, else = @g} : f32[4]
      return)",
                              R"(
      graph @f(%p: f32[4]) with {Composite = "npu.relu"} { %r = relu(%p) return %r }
      graph @g(%p: f32[4]) { return %p })");
  EXPECT_EQ(Roots(module, is_call()), "a b");
  EXPECT_EQ(Roots(module, is_composite("npu.relu")(is_var())), "a");
  EXPECT_EQ(Roots(module, is_call().has_attr("Composite", "npu.relu")), "a");
  EXPECT_EQ(Roots(module, is_call(is_var())(wildcard())), "b");
  EXPECT_EQ(Roots(module, is_if(is_constant(), is_op("relu"), is_var())), "i");
  EXPECT_EQ(Roots(module, is_if(is_constant(), is_var(), is_var())), "");
}

TEST(Pattern, CompilingNamesTheMistake) {
  const auto x = wildcard();
  const auto compile = [](const Pattern& pattern) { return Matcher::Compile(Toy(), pattern); };
  EXPECT_TRUE(FailsWith(compile(is_op("relv")), "relv is not registered; did you mean relu?"));
  EXPECT_TRUE(FailsWith(compile(is_op("relu")(x, x)), "relu takes at most 1"));
  EXPECT_TRUE(FailsWith(compile(is_op("add")(x)), "add takes at least 2"));
  EXPECT_TRUE(
      FailsWith(compile(is_op("concat")(variadic(), variadic())), "more than one variadic"));
  EXPECT_TRUE(FailsWith(compile(maybe(x)), "can only be an operand"));
  EXPECT_TRUE(FailsWith(compile(together({is_op("neg")(x), is_op("neg")})), "shares no handle"));
}

TEST(Pattern, PrintsLikeItsSource) {
  const auto x = wildcard();
  const auto neg = is_op("neg")(x).has_rank(2);
  EXPECT_EQ(ToString(is_op({"add", "mul"})(neg, neg | (x - is_constant(1)))),
            "(add|mul)($1=neg($2).has_rank(2), ($1 | ($2 - const.is(1))))");
}

TEST(Pattern, ExplainsTheNearestMissFirst) {
  const Module module =
      Parse("%far = relu(%x) %k = conv(%x, %y) %near = relu(%k) %t = tanh(%k) return");
  const auto relu = is_op("relu");
  const auto conv = is_op("conv");
  const auto x = wildcard();
  const std::vector<NearMiss> misses =
      Must(Matcher::Compile(Toy(), relu(conv(x, is_constant())))).Explain(module.graph(0));
  ASSERT_EQ(misses.size(), 2);
  EXPECT_EQ(ToString(misses[0]),
            "at %near: operand 1 of %k is an input, not a constant (matching const)");
  EXPECT_EQ(misses[1].reason, "operand 0 of %far is an input, not conv");
  EXPECT_EQ(NearestMiss(module, relu(conv)), "%k is also used by %t");
  EXPECT_EQ(NearestMiss(module, conv(x, x)),
            "operand 1 of %k is %y, but the same handle is bound to %x");
  EXPECT_EQ(NearestMiss(module, conv(x.has_rank(2), wildcard())),
            "%x is not of rank 2: it is f32[4]");
}

}  // namespace
}  // namespace graft::test
