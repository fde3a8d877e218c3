#include <algorithm>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "graft/graft.h"
#include "gtest/gtest.h"
#include "lib/support/strings.h"
#include "test/support/status.h"
#include "test/support/toy.h"

namespace graft::test {
namespace {

constexpr unsigned kKindsOfStep = 20;

// Stages one step of the given kind. What it makes is added to `values`.
void StageStep(unsigned kind, std::mt19937& random, std::vector<Value>& values, Edit& edit) {
  const Value a = values[random() % values.size()];
  const Value b = values[random() % values.size()];
  const Node node = a.node();
  const std::vector<std::function<void()>> steps = {
      [&] { edit.Erase(node); },
      [&] { edit.SetOperand(node, 0, b); },
      [&] { edit.SetAttr(node, "k", static_cast<int>(random() % 3)); },
      [&] { edit.SetType(a, a.type().WithShape({random() % 2 == 0 ? kDynamic : 4})); },
      [&] { edit.SetName(a, Cat("v", random())); },
      [&] { edit.SetAnnotations(a, {{"note", static_cast<int>(random() % 3)}}); },
      [&] { edit.AddOutput({a}); },
      [&] { edit.SetOutput(0, a); },
      [&] { edit.RemoveOutput(1); },
      [&] { edit.Replace(a, edit.AddInput(a.type(), Cat("in", random()))); },
      [&] { edit.RemoveInput(edit.graph().inputs().back()); },
      [&] { edit.Replace(values[0], edit.ReplaceInput(values[0], values[0].type())); },
      [&] { edit.Replace(a, values.emplace_back(edit.Constant(Splat(7)))); },
      [&] { edit.Replace(a, values.emplace_back(edit.Op("split", {b}).result(1))); },
      [&] { values.push_back(edit.Op("load", {a}, {}, a.type())); },
      [&] { edit.Replace(node, b); },
      [&] { edit.Replace(a, b); },
      [&] { edit.Replace(node, edit.Op("tanh", {edit.Op("neg", {b})})); },
      [&] { edit.Replace(node, edit.Clone(node, node.operands(), {{"k", 5}})); },
      [&] { edit.Replace(a, edit.Op("add", {b, values.back()})); },
  };
  ASSERT_EQ(steps.size(), kKindsOfStep);
  steps[kind]();
}

// The text leaves out the order of uses, which decides what later rules see first.
std::string TextAndUses(const Graph& graph) {
  std::string text = ToText(graph);
  for (const Node node : graph.operators()) {
    for (const Value operand : node.operands()) {
      for (const Use use : operand.uses()) Append(text, use.user.id(), ".", use.index, " ");
    }
  }
  return text;
}

TEST(RandomEdits, LeaveAValidGraphOrTheSameOne) {
  std::map<unsigned, int> committed, undone;
  for (unsigned seed = 0; seed < 400; ++seed) {
    std::mt19937 random(seed);
    Module module = RandomModule(random, 20);
    Graph& graph = module.graph(0);
    for (int round = 0; round < 15 && graph.num_inputs() > 0; ++round) {
      std::vector<Value> values = graph.inputs();
      for (const Node node : graph.operators()) values.push_back(node);
      // An edit of one step may take a shorter way than one of several.
      std::vector<unsigned> kinds(round % 2 == 0 ? 1 : 2 + (random() % 4));
      for (unsigned& kind : kinds) kind = random() % kKindsOfStep;
      const std::string before = TextAndUses(graph);
      bool reached_commit = false;
      const absl::Status status = ApplyEdit(graph, [&](Edit& edit) {
        for (const unsigned kind : kinds) StageStep(kind, random, values, edit);
        reached_commit = edit.status().ok();
        return Accept();
      });
      ASSERT_TRUE(IsOk(Verify(graph))) << "seed " << seed << " round " << round;
      const bool changed = TextAndUses(graph) != before;
      ASSERT_TRUE(status.ok() || !changed) << "seed " << seed << " round " << round;
      for (const unsigned kind : kinds) {
        committed[kind] += changed ? 1 : 0;
        undone[kind] += reached_commit && !status.ok() ? 1 : 0;
      }
    }
  }
  for (unsigned kind = 0; kind < kKindsOfStep; ++kind) {
    EXPECT_GT(committed[kind], 20) << "step " << kind;
    EXPECT_GT(undone[kind], 20) << "step " << kind;
  }
}

// The same within a run, where commits also keep an agenda and a list of what to visit again.
TEST(RandomEdits, KeepASweepOnItsWay) {
  int64_t commits = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    Module module = RandomModule(random, 20);
    const Rule rule("Random", is_op(), [&](const Match& match, Edit& edit) -> Outcome {
      if (random() % 2 == 0) return Decline("not here");
      // Values that come before the root are the least likely to close a cycle.
      std::vector<Value> values = {edit.graph().input(0), match.root(), match.root()};
      for (const Value operand : match.root().operands()) {
        if (operand) values.push_back(operand);
      }
      StageStep(random() % kKindsOfStep, random, values, edit);
      return edit.status().ok() ? Accept() : Decline("it does not fit");
    });
    struct Counter : Observer {
      absl::Status AfterCommit(const Commit& commit) override {
        return ++count, Verify(commit.graph);
      }
      int64_t count = 0;
    } counter;
    RewriteOptions options = {static_cast<Reuse>(seed % 2), static_cast<Order>(seed / 2 % 2),
                              static_cast<Repeat>(seed / 4 % 2)};
    options.max_rewrites = 50;
    if (seed / 8 % 2 == 0) options.observers = {&counter};
    const auto result = Rewrite(module, Must(RuleSet::Compile(Toy(), {rule})), options);
    ASSERT_FALSE(absl::IsInternal(result.status())) << "seed " << seed << " " << result.status();
    ASSERT_TRUE(IsOk(Verify(module))) << "seed " << seed;
    commits += counter.count;
  }
  EXPECT_GT(commits, 1000);
}

// A host's copy of a graph, which learns of changes only through the log.
class Mirror {
 public:
  explicit Mirror(const Graph& graph) {
    Node previous;
    for (const Value input : graph.inputs())
      Update(StateOf(input.node(), std::exchange(previous, input.node())));
    for (const Value constant : graph.constants()) Update(StateOf(constant.node(), {}));
    previous = {};
    for (const Node node : graph.operators()) Update(StateOf(node, std::exchange(previous, node)));
    for (int i = 0; i < graph.num_outputs(); ++i) outputs_.push_back(graph.output(i).value);
  }

  void Replay(const EditLog::Entry& entry) {
    for (const EditLog::NodeState& state : entry.nodes) Update(state);
    outputs_.resize(entry.num_outputs);
    for (const auto& [index, output] : entry.outputs) outputs_[index] = output.value;
    for (const Node node : entry.erased) {
      EXPECT_EQ(lines_.erase(node.id()), 1);
      std::erase(inputs_, node), std::erase(operators_, node);
    }
  }

  friend bool operator==(const Mirror&, const Mirror&) = default;

 private:
  static EditLog::NodeState StateOf(Node node, Node previous) {
    EditLog::NodeState state = {node, {}, previous, &node.op(), node.operands(), node.attrs()};
    for (const Value result : node.results()) state.types.push_back(result.type());
    return state;
  }

  void Update(const EditLog::NodeState& state) {
    std::string& line = lines_[state.node.id()] = state.op->name;
    for (const Value operand : state.operands) Append(line, " ", operand.id());
    for (const auto& [key, value] : state.attrs) Append(line, " ", key, "=", ToString(value));
    for (const Type& type : state.types) Append(line, " ", ToString(type));
    if (state.op->name == "constant") return;
    std::vector<Node>& list = state.op->name == "input" ? inputs_ : operators_;
    std::erase(list, state.node);
    list.insert(state.previous ? std::ranges::find(list, state.previous) + 1 : list.begin(),
                state.node);
  }

  std::map<uint32_t, std::string> lines_;
  std::vector<Node> inputs_;
  std::vector<Node> operators_;
  std::vector<Value> outputs_;
};

TEST(RandomEdits, CanBeReplayedFromTheLog) {
  size_t entries = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    Module module = RandomModule(random, 12);
    const Rule rule("Random", is_op(), [&](const Match& match, Edit& edit) -> Outcome {
      std::vector<Value> values = edit.graph().inputs();
      for (const Node node : edit.graph().operators()) {
        if (seed % 2 == 0 || !match.root().is_before(node)) values.push_back(node);
      }
      if (edit.graph().num_inputs() == 0) return Decline("there is no input");
      for (unsigned steps = 1 + (random() % 2); steps > 0; --steps)
        StageStep(random() % kKindsOfStep, random, values, edit);
      return edit.status().ok() ? Accept() : Decline("it does not fit");
    });
    Mirror mirror(module.graph(0));
    EditLog log;
    // An edit that fails ends the run, and is not in the log.
    Rewrite(module, Must(RuleSet::Compile(Toy(), {rule})), {.observers = {&log}}).IgnoreError();
    for (const EditLog::Entry& entry : log.entries()) mirror.Replay(entry);
    ASSERT_TRUE(mirror == Mirror(module.graph(0))) << "seed " << seed;
    entries += log.entries().size();
  }
  EXPECT_GT(entries, 1000);
}

TEST(EditLog, SaysWhereANewNodeCameFrom) {
  Module module = Parse("%a = neg(%x) %b = relu(%a) return %b");
  const std::vector<Node> old = module.graph(0).operators();
  auto neg = is_op("neg");
  const Rule swap("Swap", is_op("relu")(neg), [=](const Match& match, Edit& edit) {
    const Node first = edit.Op("tanh", {match[neg].operand(0)});
    return edit.Replace(match.root(), edit.Op("leaky", {edit.Clone(match[neg], {first})}));
  });
  EditLog log;
  Must(Apply(module, {swap}, {.observers = {&log}}));
  const EditLog::Entry& entry = log.entries().at(0);
  std::vector<Node> origins(entry.nodes.size());
  std::ranges::transform(entry.nodes, origins.begin(), &EditLog::NodeState::origin);
  EXPECT_TRUE(origins == (std::vector{old[1], old[0], old[1]}));
  EXPECT_TRUE(entry.erased == (std::vector{old[1], old[0]}));
}

}  // namespace
}  // namespace graft::test
