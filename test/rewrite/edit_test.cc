#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "graft/graft.h"
#include "gtest/gtest.h"
#include "test/support/status.h"
#include "test/support/toy.h"

namespace graft::test {
namespace {

class EditTest : public testing::Test {
 protected:
  void Load(const std::string& body, const std::string& rest = "") { module_ = Parse(body, rest); }
  Graph& graph() { return module_.graph(0); }
  Value V(const char* name) { return Named(graph(), name); }
  Node N(const char* name) { return V(name).node(); }

  // Runs `stage` as the callback of a rule whose root is `root`.
  absl::StatusOr<Report> At(const char* root, const std::function<void(Edit&)>& stage) {
    const Value target = V(root);
    const auto is_target = [target](Value value) { return value == target; };
    return Apply(module_,
                 {Rule("R", wildcard().where("the root", is_target), [&](const Match&, Edit& edit) {
                   stage(edit);
                   return Accept();
                 })});
  }

  void ExpectRefused(const char* root, const std::string& why,
                     const std::function<void(Edit&)>& stage) {
    const std::string before = ToText(module_);
    const absl::StatusOr<Report> result = At(root, stage);
    EXPECT_TRUE(FailsWith(result, why));
    EXPECT_TRUE(FailsWith(result, std::string("rule R at %") + root));
    EXPECT_EQ(ToText(module_), before);
    EXPECT_TRUE(IsOk(Verify(module_)));
  }

  Module module_{Toy()};
};

TEST_F(EditTest, ErasesWhatItMadeDeadAndNothingElse) {
  Load("%dead = tanh(%y) %a = add(%x, %c1) %b = relu(%a) return %b as \"out\"");
  const Node erased = N("a");
  Must(At("b", [&](Edit& edit) {
    edit.Op("neg", {V("dead")});
    edit.Replace(N("b"), edit.Op("neg", {V("x")}));
  }));
  EXPECT_EQ(Operators(graph()), "tanh neg");
  EXPECT_EQ(graph().constants().size(), 2);
  EXPECT_EQ(graph().output(0).name, "out");
  EXPECT_EQ(graph().output(0).value.name(), "b");
  EXPECT_FALSE(erased.is_alive());
  EXPECT_EQ(erased.num_operands(), 0);
}

TEST_F(EditTest, NewNodesKeepUsingTheValueThatTheyReplace) {
  Load("%a = neg(%x) %b = add(%a, %y) return %b");
  Must(At("a", [&](Edit& edit) { edit.Replace(N("a"), edit.Op("relu", {V("a")})); }));
  Must(At("y", [&](Edit& edit) { edit.Replace(V("y"), edit.Op("tanh", {V("y")})); }));
  EXPECT_EQ(Formula(graph()), "add(relu(neg(x)), tanh(y))");
}

TEST_F(EditTest, ReplacementsDoNotFeedEachOther) {
  Load("%a = sub(%x, %y) return %a");
  Must(At("a", [&](Edit& edit) {
    edit.Replace(V("x"), V("y"));
    edit.Replace(V("y"), V("x"));
  }));
  EXPECT_EQ(Formula(graph()), "sub(y, x)");
}

TEST_F(EditTest, NewNodesGoWhereTheRootWasOrEarlier) {
  Load("%a = neg(%x) %u = relu(%a) %w = tanh(%y) %m = leaky(%y) %b = neg(%w) return %u, %m, %b");
  Must(At("b", [&](Edit& edit) {
    const Node both = edit.Op("split", {edit.Op("concat", {V("x"), V("w")})});
    edit.Replace(N("a"), both.result(0));
    edit.Replace(N("b"), both.result(1));
  }));
  EXPECT_EQ(Operators(graph()), "tanh concat split relu leaky");
}

TEST_F(EditTest, MergesSpansAndKeepsTheHostId) {
  Load(
      R"(%a = conv(%x, %c1) at "a":1:0 %b = add(%a, %c2) at "b":2:0 %c = relu(%b) at "c":3:0 return %c)");
  graph().SetHostId(N("c"), 42);
  Must(At("c",
          [&](Edit& edit) { edit.Replace(N("c"), edit.Op("dense", {V("x"), V("c1"), V("c2")})); }));
  EXPECT_EQ(N("c").span(), (Span{{"a", 1, 0}, {"c", 3, 0}}));
  EXPECT_EQ(N("c").host_id(), 42);
}

TEST_F(EditTest, TakesWhatCannotBeInferredFromTheReplacedValue) {
  Load("%a = neg(%x) %q = cast(%a) : i8[?]<0.5:3> return %q");
  Must(At("q", [&](Edit& edit) { edit.Replace(N("q"), edit.Op("cast", {V("x")})); }));
  EXPECT_EQ(ToString(V("q").type()), "i8[4]<0.5:3>");
  Must(At("q", [&](Edit& edit) {
    const Node clone = edit.Clone(N("q"), {V("y")}, {{"k", 1}});
    EXPECT_EQ(clone.type(), V("q").type());
    edit.Replace(N("q"), clone);
  }));
  EXPECT_EQ(N("q").attr("k").as_int(), 1);
}

TEST_F(EditTest, ChangesAnElementTypeTogetherWithItsUsers) {
  Load("%a = cast(%x) : i8[4] %b = neg(%a) %c = cast(%b) : f32[4] return %c");
  const Type wide(DType::kInt32, {4});
  ExpectRefused("a", "leaves alone its user %b", [&](Edit& edit) { edit.SetType(V("a"), wide); });
  ExpectRefused("a", "inferred as i32[4], not i8[4]", [&](Edit& edit) {
    edit.SetType(V("a"), wide);
    edit.SetType(V("b"), V("b").type());
  });
  ExpectRefused("c", "leaves alone output 0", [&](Edit& edit) { edit.SetType(V("c"), wide); });
  Must(At("a", [&](Edit& edit) {
    edit.SetType(V("a"), wide);
    edit.SetType(V("b"), wide);
    edit.SetOperand(N("c"), 0, V("b"));
  }));
  EXPECT_EQ(V("b").type(), wide);
}

TEST_F(EditTest, ChangesTheInterface) {
  Load("%a = neg(%x) %b = relu(%y) return %a, %b");
  Must(At("a", [&](Edit& edit) {
    const Value narrow = edit.ReplaceInput(V("x"), Type(DType::kInt8, {4}));
    edit.Replace(V("x"), edit.Op("cast", {narrow}));
    edit.RemoveOutput(1);
    edit.RemoveInput(V("y"));
    edit.AddOutput({edit.AddInput(Type(DType::kBool, {}), "z"), "extra"});
  }));
  EXPECT_EQ(Formula(graph()), "neg(cast(x)); z");
  EXPECT_EQ(graph().input(0).dtype(), DType::kInt8);
  EXPECT_EQ(graph().num_inputs(), 2);
}

TEST_F(EditTest, RefusesWrongEditsAndLeavesTheGraph) {
  Load("%a = neg(%x) %b = relu(%a) %i = cast(%b) : i8[4] %s = add(%b, %b) return %s, %i");
  const Module other = Parse("return");
  ExpectRefused("a", "cannot be replaced by %i", [&](Edit& edit) { edit.Replace(V("y"), V("i")); });
  ExpectRefused("a", "cycle", [&](Edit& edit) { edit.Replace(V("x"), edit.Op("tanh", {V("b")})); });
  ExpectRefused("a", "cycle", [&](Edit& edit) { edit.SetOperand(N("a"), 0, V("s")); });
  ExpectRefused("a", "types differ", [&](Edit& edit) { edit.SetOperand(N("s"), 1, V("i")); });
  ExpectRefused("a", "needs operand 1", [&](Edit& edit) { edit.SetOperand(N("s"), 1, {}); });
  ExpectRefused("a", "has no operand 2", [&](Edit& edit) { edit.SetOperand(N("s"), 2, V("x")); });
  ExpectRefused("a", "takes 1 operands, not 0", [&](Edit& edit) { edit.Op("neg", {}); });
  ExpectRefused("a", "not registered", [&](Edit& edit) { edit.Op("nag", {V("x")}); });
  ExpectRefused("a", "still used by %b", [&](Edit& edit) { edit.Erase(N("a")); });
  ExpectRefused("a", "still used by %a", [&](Edit& edit) { edit.RemoveInput(V("x")); });
  ExpectRefused("a", "another graph",
                [&](Edit& edit) { edit.Replace(N("a"), other.graph(0).input(0)); });
  ExpectRefused("a", "not a tensor of",
                [&](Edit& edit) { edit.Constant(Tensor::Of<float>({3}, {1})); });
  ExpectRefused("a", "is null", [&](Edit& edit) {
    edit.AddGraph(graph().Clone());
    edit.AddOutput({});
  });

  // The slot of the erased node is used again, and the old handle must not reach the new node.
  const Value stale = V("a");
  Must(At("a", [&](Edit& edit) { edit.Replace(N("a"), V("x")); }));
  ExpectRefused("b", "stale", [&](Edit& edit) {
    EXPECT_EQ(edit.Op("neg", {V("y")}).id(), stale.id());
    edit.Replace(N("b"), stale);
  });
}

TEST_F(EditTest, EffectsStayInOrder) {
  Load(
      "%a = load() : f32[4] %n = neg(%x) store(%n) %b = load() : f32[4] %r = relu(%a) return %r, "
      "%b");
  ExpectRefused("n", "both have effects", [&](Edit& edit) { edit.SetOperand(N("n"), 0, V("b")); });
  // A clone of an effect takes its place, and an effect that loses its users stays.
  Must(At("r", [&](Edit& edit) { edit.Replace(N("a"), edit.Clone(N("a"), {V("y")})); }));
  Must(At("r", [&](Edit& edit) { edit.Replace(N("r"), V("x")); }));
  EXPECT_EQ(Operators(graph()), "load neg store load");
}

TEST_F(EditTest, ACallbackThatGivesUpHalfwayLeavesTheGraph) {
  Load("%a = neg(%x) return %a");
  const std::string before = ToText(module_);
  const auto run = [&](const std::function<Outcome()>& end) {
    return Apply(module_, {Rule("R", is_op("neg"), [&](const Match& match, Edit& edit) {
                   edit.Replace(match.root(), edit.Op("add", {V("x"), edit.Constant(Splat(5))}));
                   edit.AddGraph(graph().Clone());
                   return end();
                 })});
  };
  EXPECT_EQ(Must(run([] { return Decline("no"); })).rules[0].declined, 1);
  EXPECT_TRUE(FailsWith(run([] { return absl::InternalError("oops"); }), "rule R at %a (neg)"));
  EXPECT_THROW(run([]() -> Outcome { throw std::runtime_error("oops"); }).IgnoreError(),
               std::runtime_error);
  EXPECT_EQ(ToText(module_), before);
  EXPECT_TRUE(IsOk(Verify(module_)));
}

TEST_F(EditTest, RebuildingWhatIsThereIsNoChange) {
  Load("%a = add(%x, %c1) %b = leaky(%a) %d = mul(%a, %b) %e = sub(%c2, %c2) return %d, %e");
  const auto commits = [&](const std::function<void(Edit&)>& stage) {
    return Must(At("d", stage)).commits;
  };
  EXPECT_EQ(commits([](Edit&) {}), 0);
  EXPECT_EQ(commits([&](Edit& edit) { edit.SetAttr(N("b"), "alpha", 0.25); }), 0);
  EXPECT_EQ(commits([&](Edit& edit) {
              const Node sum = edit.Op("add", {V("x"), edit.Constant(Splat(1))});
              edit.Replace(N("d"),
                           edit.Op("mul", {sum, edit.Op("leaky", {sum}, {{"alpha", 0.25}})}));
            }),
            0);
  EXPECT_EQ(commits([&](Edit& edit) { edit.SetAttr(N("b"), "alpha", 0.5); }), 1);
  EXPECT_EQ(commits([&](Edit& edit) { edit.SetOperand(N("e"), 0, edit.Constant(Splat(2))); }), 1);
}

TEST_F(EditTest, ManyInsertionsAtOnePlaceKeepTheOrder) {
  Load("%a = neg(%x) %b = relu(%a) return %b");
  for (int i = 0; i < 2000; ++i) {
    ASSERT_TRUE(IsOk(ApplyEdit(graph(), [&, last = graph().output(0).value.node()](Edit& edit) {
      edit.SetOperand(last, 0, edit.Op("tanh", {last.operand(0)}));
      return Accept();
    })));
  }
  EXPECT_TRUE(IsOk(Verify(graph())));
}

TEST_F(EditTest, SetsAnAttributeFromAnyKindOfText) {
  Load("%a = neg(%x) return %a");
  std::string text = "one";
  const char* pointer = "three";
  Must(At("a", [&](Edit& edit) {
    edit.SetAttr(N("a"), "string", text);
    text = "two";
    edit.SetAttr(N("a"), "view", std::string_view(text));
    edit.SetAttr(N("a"), "pointer", pointer);
    edit.SetAttr(N("a"), "literal", "four");
  }));
  const Attrs wanted = {
      {"string", "one"}, {"view", "two"}, {"pointer", "three"}, {"literal", "four"}};
  EXPECT_EQ(N("a").attrs(), wanted);
}

TEST(TypeRules, RunOnceForLikeNodesAndAgainForOthers) {
  int runs = 0;
  Registry registry;
  const auto take = [&](const OpCall& call, Types& results) {
    ++runs;
    const int64_t size = call.attr("more").as_int() + call.operands[1].value->ToDims()->at(0);
    results = {call.type(0).WithShape({size})};
    return absl::OkStatus();
  };
  const auto same = [&](const OpCall& call, Types& results) {
    ++runs;
    results = {call.type(0).WithShape({call.attr("size").as_int()})};
    return absl::OkStatus();
  };
  ASSERT_TRUE(IsOk(registry.Register({"take", 2, 2, Trait::kPure, {}, take})));
  ASSERT_TRUE(IsOk(registry.Register({"resize", 1, 1, Trait::kPure, {}, same})));
  Graph graph(registry);
  const Value x = graph.AddInput(Type(DType::kFloat32, {9}));
  const Value i = graph.AddInput(Type(DType::kInt8, {9}));
  const auto resize = [&](Value value, int size) {
    return ToString(Must(graph.AddNode("resize", {value}, {{"size", size}})).type());
  };
  EXPECT_EQ(resize(x, 2), "f32[2]");
  EXPECT_EQ(resize(x, 2), "f32[2]");
  EXPECT_EQ(runs, 1);
  EXPECT_EQ(resize(x, 3), "f32[3]");
  EXPECT_EQ(resize(i, 3), "i8[3]");
  for (const int32_t count : {4, 5, 4}) {
    const Value constant = graph.AddConstant(Tensor::Of<int32_t>({1}, {count}));
    EXPECT_EQ(Must(graph.AddNode("take", {x, constant})).type().shape(), Shape{count});
  }
}

}  // namespace
}  // namespace graft::test
