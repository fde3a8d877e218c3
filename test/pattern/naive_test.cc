// Compares the compiled matcher, decision tree included, with the plainest one that could work.

#include <algorithm>
#include <functional>
#include <map>
#include <random>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "graft/graft.h"
#include "gtest/gtest.h"
#include "test/support/status.h"
#include "test/support/toy.h"

namespace graft::test {
namespace {

// NOLINTBEGIN(misc-no-recursion): as deep as the small patterns.
struct Part {
  enum class Kind { kAny, kConstant, kInput, kOp, kEither, kOneUse, kResult, kMaybe };
  Kind kind;
  Pattern handle;
  std::vector<int> children = {};
  std::vector<std::string> ops = {};
  int result = 0;
  bool shared = false;
  bool has_rest = false;  // A variadic list follows the children.
};
using Kind = Part::Kind;

// The id of the value that each part is bound to.
using Binding = std::map<int, uint32_t>;

// A random pattern, and a naive way to match it.
class Model {
 public:
  explicit Model(std::mt19937& random) : random_(random) { root_ = Add(3); }

  const Pattern& pattern() const { return parts_[root_].handle; }

  Binding Read(const Match& match) const {
    Binding binding;
    for (int i = 0; i < std::ssize(parts_); ++i) {
      if (match.has(parts_[i].handle)) binding[i] = match[parts_[i].handle].id();
    }
    return binding;
  }

  std::set<Binding> MatchAt(Node root) const {
    std::set<Binding> found;
    for (const Value result : root.results()) {
      if (result.result_index() > 0 && !TakesAnyResult(root_)) break;
      Solve(root_, result, {}, [&](const Bound& bound) {
        Binding binding;
        for (const auto& [part, value] : bound) {
          if (value) binding[part] = value.id();
        }
        if (!Escapes(bound, root)) found.insert(binding);
      });
    }
    return found;
  }

 private:
  using Bound = std::map<int, Value>;
  using Then = std::function<void(const Bound&)>;

  int Append(Part part) {
    parts_.push_back(std::move(part));
    return static_cast<int>(parts_.size()) - 1;
  }

  int Add(int depth) {
    const unsigned roll = random_() % 16;
    if (roll < 2 && !parts_.empty()) {
      const int old = static_cast<int>(random_() % parts_.size());
      if (parts_[old].kind != Kind::kMaybe) return old;
    }
    if (depth == 0 || roll < 5) {
      const unsigned leaf = random_() % 8;
      if (leaf == 0) return Append({Kind::kConstant, is_constant()});
      return leaf == 1 ? Append({Kind::kInput, is_var()}) : Append({Kind::kAny, wildcard()});
    }
    if (roll > 8) return AddOp(depth);
    const int a = roll == 8 ? AddOp(depth) : Add(depth - 1);
    const ValuePattern first = parts_[a].handle;
    if (roll == 5) return Append({Kind::kOneUse, first.has_uses(1), {a}});
    if (roll == 8) {
      const int index = static_cast<int>(random_() % 2);
      return Append({Kind::kResult, is_tuple_get_item(first, index), {a}, {}, index});
    }
    const int b = Add(depth - 1);
    return Append({Kind::kEither, first | parts_[b].handle, {a, b}});
  }

  int AddOp(int depth) {
    const std::vector<std::pair<std::vector<std::string>, int>> heads = {
        {{"neg"}, 1},   {{"neg", "relu", "split"}, 1}, {{"split"}, 1},
        {{"add"}, 2},   {{"add", "sub", "mul"}, 2},    {{"dense"}, 2},
        {{"concat"}, 1}};
    const auto& [ops, arity] = heads[random_() % heads.size()];
    std::vector<int> children(arity);
    for (int& child : children) child = Add(depth - 1);
    if (ops[0] == "dense") {
      const int bias = Add(0);
      children.push_back(Append({Kind::kMaybe, maybe(parts_[bias].handle), {bias}}));
    }
    std::vector<Pattern> operands;
    operands.reserve(children.size() + 1);
    for (const int child : children) operands.push_back(parts_[child].handle);
    const bool has_rest = ops[0] == "concat";
    if (has_rest) operands.push_back(variadic());
    const bool shared = random_() % 2 == 0;
    const NodePattern op = is_op(ops)(operands);
    return Append({Kind::kOp, shared ? op.shared() : op, children, ops, 0, shared, has_rest});
  }

  bool TakesAnyResult(int index) const {
    const Part& part = parts_[index];
    if (part.kind != Kind::kEither && part.kind != Kind::kOneUse) return part.kind == Kind::kResult;
    return std::ranges::any_of(part.children, [&](int child) { return TakesAnyResult(child); });
  }

  void Solve(int index, Value value, Bound bound, const Then& then) const {
    if (const auto [at, is_new] = bound.emplace(index, value); !is_new) {
      if (at->second == value) then(bound);
      return;
    }
    const Part& part = parts_[index];
    if (part.kind == Kind::kMaybe && !value) then(bound);
    if (!value) return;
    if (part.kind == Kind::kAny || (part.kind == Kind::kConstant && value.is_constant()) ||
        (part.kind == Kind::kInput && value.is_input())) {
      then(bound);
    } else if (part.kind == Kind::kEither || part.kind == Kind::kMaybe ||
               (part.kind == Kind::kOneUse && value.has_one_use())) {
      for (const int child : part.children) Solve(child, value, bound, then);
    } else if (part.kind == Kind::kResult && value.result_index() == part.result) {
      Solve(part.children[0], value.node(), bound, then);
    } else if (value.result_index() == 0 &&
               std::ranges::count(part.ops, value.node().op().name) != 0) {
      Values operands = value.node().operands();
      operands.resize(part.children.size());
      SolveOperands(part, operands, 0, bound, then);
      if (!value.node().has(Trait::kCommutative)) return;
      std::swap(operands[0], operands[1]);
      SolveOperands(part, operands, 0, bound, then);
    }
  }

  void SolveOperands(const Part& part, const Values& operands, size_t i, const Bound& bound,
                     const Then& then) const {
    if (i == operands.size()) return then(bound);
    Solve(part.children[i], operands[i], bound,
          [&](const Bound& more) { SolveOperands(part, operands, i + 1, more, then); });
  }

  bool Escapes(const Bound& bound, Node root) const {
    std::set<uint32_t> covered;
    for (const auto& [part, value] : bound) {
      if (parts_[part].kind == Kind::kOp) covered.insert(value.id());
    }
    for (const auto& [part, value] : bound) {
      if (parts_[part].kind != Kind::kOp || parts_[part].shared || value.node() == root) continue;
      for (const Value result : value.node().results()) {
        for (const Use use : result.uses()) {
          if (!covered.contains(use.user.id())) return true;
        }
      }
    }
    return false;
  }

  std::mt19937& random_;
  std::vector<Part> parts_;
  int root_;
};
// NOLINTEND(misc-no-recursion)

TEST(CompiledMatcher, FindsExactlyTheBindingsOfTheNaiveOne) {
  size_t deep_bindings = 0;
  for (unsigned seed = 0; seed < 150; ++seed) {
    std::mt19937 random(seed);
    Module module = RandomModule(random, 30);
    const Graph& graph = module.graph(0);
    std::vector<Node> nodes = graph.operators();
    for (const Value input : graph.inputs()) nodes.push_back(input.node());
    for (const Value constant : graph.constants()) nodes.push_back(constant.node());

    std::set<std::tuple<int, uint32_t, Binding>> expected;
    std::set<std::tuple<int, uint32_t, Binding>> found;
    std::vector<Rule> rules;
    std::string patterns;
    for (int i = 0; i < 12; ++i) {
      const Model model(random);
      patterns += ToString(model.pattern()) + "\n";
      for (const Node node : nodes) {
        for (const Binding& binding : model.MatchAt(node)) {
          expected.emplace(i, node.id(), binding);
          deep_bindings += binding.size() > 4 ? 1 : 0;
        }
      }
      rules.emplace_back(std::to_string(i), model.pattern(),
                         [&found, model, i](const Match& match, Edit&) {
                           found.emplace(i, match.root().id(), model.Read(match));
                           return Decline("only looking");
                         });
    }
    ASSERT_TRUE(IsOk(Apply(module, rules)));
    ASSERT_EQ(found, expected) << "seed " << seed << "\n" << patterns << ToText(graph);
  }
  EXPECT_GT(deep_bindings, 500) << "the generator has stopped producing matches worth comparing";
}

}  // namespace
}  // namespace graft::test
