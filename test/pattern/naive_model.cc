#include "test/pattern/naive_model.h"

#include <algorithm>
#include <utility>

namespace graft::test {
namespace {

bool IsOneOf(Node node, const std::vector<std::string>& ops) {
  return std::ranges::count(ops, node.op().name) != 0;
}

bool IsUsedOnlyBy(Node node, const std::set<uint32_t>& users) {
  for (const Value result : node.results()) {
    for (const Use use : result.uses()) {
      if (!users.contains(use.user.id())) return false;
    }
  }
  return true;
}

}  // namespace

// NOLINTBEGIN(misc-no-recursion): as deep as the small patterns.
NaiveModel::NaiveModel(std::mt19937& random)
    : random_(random), root_(random() % 8 == 0 ? AddTogether() : Add(3)) {}

int NaiveModel::Append(Part part) {
  parts_.push_back(std::move(part));
  return static_cast<int>(parts_.size()) - 1;
}

int NaiveModel::Add(int depth) {
  const unsigned roll = random_() % 20;
  if (roll < 2 && !parts_.empty()) {
    const int old = static_cast<int>(random_() % parts_.size());
    if (parts_[old].kind != Kind::kMaybe) return old;
  }
  if (depth == 0 || roll < 5) {
    const unsigned leaf = random_() % 8;
    if (leaf == 0) return Append({Kind::kConstant, is_constant()});
    return leaf == 1 ? Append({Kind::kInput, is_var()}) : Append({Kind::kAny, wildcard()});
  }
  if (roll == 9) return AddChain(depth);
  if (roll == 10) return AddDominates();
  if (roll > 11) return AddOp(depth);
  const int a = roll == 8 ? AddOp(depth) : Add(depth - 1);
  const ValuePattern first = parts_[a].handle;
  if (roll == 5) return Append({Kind::kOneUse, first.has_uses(1), {a}});
  if (roll == 11) return Append({Kind::kShared, first.shared(), {a}});
  if (roll == 8) {
    const int index = static_cast<int>(random_() % 2);
    return Append({Kind::kResult, is_tuple_get_item(first, index), {a}, {}, index});
  }
  const int b = Add(depth - 1);
  return Append({Kind::kEither, first | parts_[b].handle, {a, b}});
}

int NaiveModel::AddOp(int depth, int first_operand) {
  const std::vector<std::pair<std::vector<std::string>, int>> heads = {
      {{"neg"}, 1},   {{"neg", "relu", "split"}, 1}, {{"split"}, 1},
      {{"add"}, 2},   {{"add", "sub", "mul"}, 2},    {{"dense"}, 2},
      {{"concat"}, 1}};
  const auto& [ops, arity] = heads[random_() % heads.size()];
  std::vector<int> children = {first_operand >= 0 ? first_operand : Add(depth - 1)};
  if (arity == 2) children.push_back(Add(depth - 1));
  if (ops[0] == "dense") {
    const int bias = Add(0);
    children.push_back(Append({Kind::kMaybe, maybe(parts_[bias].handle), {bias}}));
  }
  std::vector<Pattern> operands;
  operands.reserve(children.size() + 1);
  for (const int child : children) operands.push_back(parts_[child].handle);
  if (ops[0] == "concat") operands.push_back(variadic());
  const NodePattern op = is_op(ops)(operands);
  const int bare = Append({Kind::kOp, op, children, ops});
  return random_() % 2 == 0 ? bare : Append({Kind::kShared, op.shared(), {bare}});
}

int NaiveModel::AddChain(int depth) {
  std::vector<int> ends = {Add(depth - 1)};
  const auto link = [&](const ValuePattern& /*previous*/) {
    ends.push_back(AddOp(1, ends.back()));
    return parts_[ends.back()].handle;
  };
  const int least = static_cast<int>(random_() % 2);
  const Pattern start = parts_[ends[0]].handle;
  const Pattern chain = repeated(start, link, least, 3);
  ends.erase(ends.begin(), ends.begin() + least);
  return Append({Kind::kChain, chain, ends});
}

int NaiveModel::AddDominates() {
  const std::vector<std::string> parents = {"neg", "relu"}, path = {"add", "sub", "mul", "dense"};
  const std::vector<std::string> children = {"add", "concat", "sub"};
  const int parent = Append({Kind::kOp, is_op(parents), {}, parents});
  const int child = Append({Kind::kOp, is_op(children), {}, children});
  const Pattern region =
      dominates(parts_[parent].handle, is_op(path), NodePattern(parts_[child].handle.term()));
  return Append({Kind::kDominates, region, {child, parent}, path});
}

int NaiveModel::AddTogether() {
  const int common = Append({Kind::kAny, wildcard()});
  const std::vector<int> roots = {AddOp(2, common),
                                  AddOp(1, random_() % 2 ? common : AddOp(1, common))};
  const Pattern both = together(
      {NodePattern(parts_[roots[0]].handle.term()), NodePattern(parts_[roots[1]].handle.term())});
  return Append({Kind::kTogether, both, roots});
}

NaiveModel::Binding NaiveModel::Read(const Match& match) const {
  Binding binding;
  for (int i = 0; i < std::ssize(parts_); ++i) {
    if (match.has(parts_[i].handle)) binding[i] = match[parts_[i].handle].id();
  }
  return binding;
}

std::set<NaiveModel::Binding> NaiveModel::MatchAt(Node root) const {
  std::set<Binding> found;
  for (const Value result : root.results()) {
    if (result.result_index() > 0 && OnSameNode(root_, Kind::kResult).empty()) break;
    Solve(root_, result, {}, [&](const Bound& bound) {
      Binding binding;
      for (const auto& [part, value] : bound.values) {
        if (value) binding[part] = value.id();
      }
      if (!Escapes(bound, root)) found.insert(binding);
    });
  }
  return found;
}

// The parts of this kind that can bind the same node as `part`.
std::vector<int> NaiveModel::OnSameNode(int part, Kind kind) const {
  const Part& top = parts_[part];
  std::vector<int> found;
  if (top.kind == kind) found.push_back(part);
  if (top.kind == Kind::kOp || top.kind == Kind::kMaybe) return found;
  for (const int child : top.children) {
    for (const int below : OnSameNode(child, kind)) found.push_back(below);
    if (top.kind != Kind::kEither && top.kind != Kind::kChain) break;
  }
  return found;
}

void NaiveModel::Solve(int index, Value value, Bound bound, const Then& then) const {
  if (const auto [at, is_new] = bound.values.emplace(index, value); !is_new) {
    if (at->second == value) then(bound);
    return;
  }
  const Part& part = parts_[index];
  if (part.kind == Kind::kMaybe && !value) then(bound);
  if (!value) return;
  switch (part.kind) {
    case Kind::kAny:
      return then(bound);
    case Kind::kConstant:
      return value.is_constant() ? then(bound) : void();
    case Kind::kInput:
      return value.is_input() ? then(bound) : void();
    case Kind::kOp:
      return value.result_index() == 0 ? SolveOp(part, value.node(), bound, then) : void();
    case Kind::kResult:
      if (value.result_index() == part.result) Solve(part.children[0], value.node(), bound, then);
      return;
    case Kind::kDominates:
      return Solve(part.children[0], value, bound,
                   [&](const Bound& more) { SolveRegion(part, value.node(), more, then); });
    case Kind::kTogether:
      for (const Node other : value.graph().operators()) {
        if (other != value.node()) SolveEach(part.children, {value, other}, 0, bound, then);
      }
      return;
    default:
      if (part.kind == Kind::kOneUse && !value.has_one_use()) return;
      for (const int child : part.children) Solve(child, value, bound, then);
  }
}

void NaiveModel::SolveOp(const Part& part, Node node, const Bound& bound, const Then& then) const {
  if (!IsOneOf(node, part.ops)) return;
  Values operands = node.operands();
  operands.resize(part.children.size());
  SolveEach(part.children, operands, 0, bound, then);
  if (!node.has(Trait::kCommutative) || operands.size() < 2) return;
  std::swap(operands[0], operands[1]);
  SolveEach(part.children, operands, 0, bound, then);
}

void NaiveModel::SolveEach(const std::vector<int>& parts, const Values& values, size_t i,
                           const Bound& bound, const Then& then) const {
  if (i == values.size()) return then(bound);
  Solve(parts[i], values[i], bound,
        [&](const Bound& more) { SolveEach(parts, values, i + 1, more, then); });
}

// Follows every path back from the child until it meets a parent, and judges the whole afterwards.
void NaiveModel::SolveRegion(const Part& part, Node child, Bound bound, const Then& then) const {
  std::vector<Node> region = {child}, parents;
  std::set<uint32_t> inside = {child.id()};
  for (size_t i = 0; i < region.size(); ++i) {
    bool leads_on = false;
    for (const Value operand : region[i].operands()) {
      const Node producer = operand.node();
      if (!producer.is_operator()) continue;
      leads_on = true;
      if (IsOneOf(producer, parts_[part.children[1]].ops)) {
        parents.push_back(producer);
      } else if (!IsOneOf(producer, part.ops)) {
        return;
      } else if (inside.insert(producer.id()).second) {
        region.push_back(producer);
      }
    }
    if (!leads_on) return;
  }
  if (std::ranges::count(parents, parents[0]) != std::ssize(parents)) return;
  region[0] = parents[0];
  if (!std::ranges::all_of(region, [&](Node node) { return IsUsedOnlyBy(node, inside); })) return;
  bound.regions.merge(inside);
  Solve(part.children[1], parents[0], bound, then);
}

bool NaiveModel::Escapes(const Bound& bound, Node root) const {
  std::set<uint32_t> covered = bound.regions;
  std::set<std::pair<int, uint32_t>> shared;
  const auto share = [&](int top) {
    for (const int op : OnSameNode(top, Kind::kOp)) {
      shared.emplace(op, bound.values.at(top).node().id());
    }
  };
  for (const auto& [part, value] : bound.values) {
    if (parts_[part].kind == Kind::kOp) covered.insert(value.id());
    if (parts_[part].kind == Kind::kShared) share(part);
    if (parts_[part].kind == Kind::kTogether) std::ranges::for_each(parts_[part].children, share);
  }
  return std::ranges::any_of(bound.values, [&](const auto& entry) {
    const Node node = entry.second.node();
    return parts_[entry.first].kind == Kind::kOp && node != root &&
           !shared.contains({entry.first, node.id()}) && !IsUsedOnlyBy(node, covered);
  });
}
// NOLINTEND(misc-no-recursion)

}  // namespace graft::test
