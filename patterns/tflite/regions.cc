#include "tflite/regions.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "generic/forward.h"
#include "graft/eval/tensors.h"
#include "tflite/builders.h"
#include "tflite/guards.h"
#include "tflite/layout.h"
#include "tflite/stage.h"

namespace graft::patterns::tfl {
namespace {

using NodeSet = absl::flat_hash_set<Node>;

// The operators that some region of this sweep has had.
struct Examined {
  NodeSet nodes;
};

// The operators connected to `start`, in the order in which they run. A result that lacks axes ends
// the region, and so does an operator whose rounding must not change.
std::vector<Node> GrowRegion(Edit& edit, Node start, bool may_round) {
  NodeSet& examined = edit.context().state<Examined>().nodes;
  int rank = -1;
  std::vector<Node> region;
  const auto join = [&](Node node, bool as_producer) {
    if (!node.is_operator() || examined.contains(node)) return;
    const auto layout = LayoutOf(node);
    if (!layout || (!region.empty() && layout->rank != rank)) return;
    rank = layout->rank;
    if (layout->rounds && (!may_round || FeedsQuantizer(edit, node))) return;
    if (as_producer && !layout->dropped.empty()) return;
    examined.insert(node);
    region.push_back(node);
  };
  join(start, false);
  for (size_t i = 0; i < region.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
    const Node node = region[i];
    for (const Value operand : DataOf(node)) join(operand.node(), true);
    for (const Value result : node.results()) {
      if (result.rank() != rank) continue;
      for (const Use use : result.uses()) join(use.user, false);
    }
  }
  std::ranges::sort(region, &Node::is_before);
  return region;
}

// The permutation that would cancel the most transposes around `region`.
std::optional<Permutation> BestPermutation(const std::vector<Node>& region) {
  const int rank = LayoutOf(region.front())->rank;
  // The rank is small, and so is this list.
  std::vector<std::pair<Permutation, int>> votes;
  NodeSet seen;
  const auto vote = [&](Node node, bool undo) {
    if (!IsTranspose(node) || node.type().rank() != rank || !seen.insert(node).second) return;
    const Permutation p = undo ? Permutation::Of(node).Inverse() : Permutation::Of(node);
    auto entry = std::ranges::find(votes, p, [](const auto& pair) { return pair.first; });
    if (entry == votes.end()) entry = votes.emplace(entry, p, 0);
    ++entry->second;
  };
  for (const Node node : region) {
    for (const Value operand : DataOf(node)) vote(operand.node(), true);
    for (const Value result : node.results()) {
      for (const Use use : result.uses()) vote(use.user, false);
    }
  }
  if (votes.empty()) return std::nullopt;
  return std::ranges::max(votes, {}, [](const auto& pair) { return pair.second; }).first;
}

// The operators of `region` that lie on a path from a transpose that `p` undoes to one that is `p`.
std::vector<Node> Enclosed(const std::vector<Node>& region, const Permutation& p) {
  const auto is = [](Node node, const Permutation& wanted) {
    return IsTranspose(node) && Permutation::Of(node) == wanted;
  };
  const Permutation inverse = p.Inverse();
  NodeSet below, between;
  for (const Node node : region) {
    for (const Value operand : DataOf(node)) {
      if (below.contains(operand.node()) || is(operand.node(), inverse)) below.insert(node);
    }
  }
  std::vector<Node> enclosed;
  for (auto node = region.rbegin(); node != region.rend(); ++node) {
    if (!below.contains(*node)) continue;
    for (const Value result : node->results()) {
      for (const Use use : result.uses()) {
        if (between.contains(use.user) || is(use.user, p)) between.insert(*node);
      }
    }
    if (between.contains(*node)) enclosed.push_back(*node);
  }
  std::ranges::reverse(enclosed);
  return enclosed;
}

bool IsReshape(Node node) {
  return node && node.is("tfl.reshape") && KeepsElements(node) && !node.has_effects() &&
         IsSettledByCount(node.type().shape());
}

// An unknown size counts as 1.
int64_t ElementsOf(const Shape& shape, int axes) {
  int64_t count = 1;
  for (int axis = 0; axis < axes; ++axis) count *= std::abs(shape[axis]);
  return count;
}

// Kernels broadcast row by row, where a row ends once an operand starts or stops repeating. Each
// row costs about as much as transposing four elements, so many short ones outweigh a transpose.
int64_t BroadcastBytes(Node node) {
  constexpr int64_t kElementsPerRow = 4, kFreeRows = 4096;
  if (!node.has(Trait::kElementwise)) return 0;
  const Shape& shape = node.type().shape();
  int outer_axes = 0;
  for (const Value operand : node.operands()) {
    std::optional<bool> repeats;
    for (int axis = -1; axis >= -shape.rank(); --axis) {
      if (shape[axis] == 1) continue;
      const bool here = axis < -operand.rank() || operand.shape()[axis] == 1;
      if (repeats.value_or(here) != here)
        outer_axes = std::max(outer_axes, shape.rank() + axis + 1);
      repeats = here;
    }
  }
  const int64_t rows = std::max<int64_t>(ElementsOf(shape, outer_axes) - kFreeRows, 0);
  return rows * kElementsPerRow * BitWidth(node.type().dtype()) / 8;
}

// Stages a region in another layout, and keeps count of what that adds and removes.
class Switch {
 public:
  Switch(Edit& edit, const std::vector<Node>& region, Permutation permutation)
      : edit_(edit), members_(region.begin(), region.end()), p_(std::move(permutation)) {
    for (const Node node : region) {
      Values data = DataOf(node);
      for (Value& operand : data) operand = Enter(operand);
      const Node clone = Relayout(edit_, node, data, p_);
      if (!edit_.status().ok()) return;
      clones_.push_back(clone);
      bytes_ += BroadcastBytes(clone) - BroadcastBytes(node);
      const Layout layout = *LayoutOf(node);
      rounds_ |= layout.rounds;
      for (int i = 0; i < node.num_results(); ++i) {
        Leave(node.result(i), clone.result(i), p_.Without(layout.dropped));
      }
    }
  }

  bool gains() const { return operators_ <= 0 && bytes_ <= 0 && (operators_ < 0 || bytes_ < 0); }
  bool rounds() const { return rounds_; }
  const std::vector<Node>& clones() const { return clones_; }

 private:
  // Counts the producer of `value` as added (1) or removed (-1).
  void Count(Value value, int sign) {
    operators_ += sign;
    const Node node = value.node();
    if (!IsTranspose(node) || Permutation::Of(node).KeepsOrder(node.operand(0).shape())) return;
    bytes_ += sign * ElementsOf(value.shape(), value.rank()) * BitWidth(value.dtype()) / 8;
  }

  // Counts `made` as added unless it is just `from`.
  Value Added(Value made, Value from) {
    if (made != from) Count(made, 1);
    return made;
  }

  // Counts the producer of `value` as removed if only the region uses it.
  void Bypass(Value value) {
    for (const Use use : value.uses()) {
      if (!members_.contains(use.user)) return;
    }
    Count(value, -1);
  }

  // What stands for `value` once this edit is committed.
  Value Current(Value value) const {
    const auto found = replaced_.find(value);
    return found == replaced_.end() ? value : found->second;
  }

  // `value` in the new layout.
  Value Enter(Value value) {
    if (const auto found = switched_.find(value); found != switched_.end()) return found->second;
    return switched_[value] = SwitchSource(value);
  }

  Value SwitchSource(Value value) {
    // Broadcasting supplies the leading axes that an operand lacks.
    Dims dims = value.shape().dims();
    dims.insert(dims.begin(), p_.rank() - dims.size(), 1);
    const Shape full = dims, wanted = p_.Apply(dims);
    const bool in_order = p_.KeepsOrder(full) && !IsPerChannel(value);
    if (in_order && full == wanted) return Current(value);

    if (const Tensor* stored = StoredConstant(value)) {
      auto moved = eval::Reshape(*stored, full);
      if (moved.ok()) moved = eval::Transpose(*moved, p_.axes());
      if (moved.ok()) {
        if (!value.is_constant()) Bypass(value);
        operators_ += !value.is_constant();
        return Restore(edit_, value, *std::move(moved));
      }
    }
    const Node producer = value.node();
    const Value before = Current(producer.operand(0));
    const bool stays = replaced_.contains(value);
    if (!stays && value.rank() == p_.rank() && IsTranspose(producer)) {
      Bypass(value);
      return Added(Transpose(edit_, before, Permutation::Of(producer).Then(p_)), before);
    }
    if (!stays && in_order && IsReshape(producer)) {
      Bypass(value);
      return Added(Reshape(edit_, before, wanted), before);
    }
    value = Current(value);
    if (in_order && IsSettledByCount(full)) return Added(Reshape(edit_, value, wanted), value);
    if (value.rank() < p_.rank()) {
      Dims leading = Permutation::Identity(p_.rank() - value.rank()).axes();
      for (const int64_t axis : leading) {
        value = Added(edit_.Op("tfl.expand_dims", {value, Int32s(edit_, {axis})}), value);
      }
    }
    return Added(Transpose(edit_, value, p_), value);
  }

  // Serves the users outside the region. `now` is `old` transposed by `by`.
  void Leave(Value old, Value now, const Permutation& by) {
    const bool inside = by.rank() == p_.rank();
    if (inside) switched_[old] = now;
    const Permutation back = by.Inverse();
    const bool in_order = by.KeepsOrder(old.shape());
    bool needed = false;
    for (const auto [user, index] : old.uses()) {
      if (inside && members_.contains(user)) continue;
      if (index == 0 && IsTranspose(user)) {
        Count(user, -1);
        Replace(user, Added(Transpose(edit_, now, back.Then(Permutation::Of(user))), now));
      } else if (index == 0 && in_order && IsReshape(user)) {
        Count(user, -1);
        Replace(user, Added(Reshape(edit_, now, user.type().shape()), now));
      } else {
        needed = true;
      }
    }
    if (needed) Replace(old, Added(Transpose(edit_, now, back), now));
  }

  void Replace(Value old, Value replacement) {
    // A file needs a copy to give one value two names of the interface.
    if (old.is_output() && !outputs_.insert(replacement).second) ++operators_;
    replaced_[old] = replacement;
    edit_.Replace(old, replacement);
  }

  Edit& edit_;
  const NodeSet members_;
  const Permutation p_;
  absl::flat_hash_map<Value, Value> switched_;
  absl::flat_hash_map<Value, Value> replaced_;
  absl::flat_hash_set<Value> outputs_;
  std::vector<Node> clones_;
  int64_t operators_ = 0;
  int64_t bytes_ = 0;
  bool rounds_ = false;
};

struct Choice {
  bool may_round = false;
  bool only_enclosed = false;
};

// f(transpose(a, p), transpose(b, p), ...) -> transpose(f(a, b, ...), p), and the other way round
Rule SwitchRule(std::string name, Choice choice) {
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    std::vector<Node> region = GrowRegion(edit, match.root(), choice.may_round);
    if (region.empty()) return Decline("it needs its layout, or its region has been examined");
    const auto permutation = BestPermutation(region);
    if (!permutation) return Decline("no transpose borders on its region");
    if (choice.only_enclosed) region = Enclosed(region, *permutation);
    const Switch change(edit, region, *permutation);
    if (!change.gains()) return Decline("another layout would gain nothing");
    edit.context().state<Examined>().nodes.insert(change.clones().begin(), change.clones().end());
    return Accept(change.rounds() ? Exactness::kRounding : Exactness::kExact);
  };
  return {std::move(name),
          choice.may_round ? rounding_by_layout() : relayoutable(),
          rewrite,
          {.exactness = choice.may_round ? Exactness::kRounding : Exactness::kExact}};
}

// Consumers come first, so a region grows from its last root. Quantizers are looked for behind each
// operator that rounds, not just behind that root.
Stage Sweep(std::string name, Choice choice) {
  Stage stage = Guarded({SwitchRule(std::move(name), choice)}, BeforeQuantizers::kAllow);
  stage.needs = {"tfl.transpose"};
  stage.order = Order::kConsumersFirst;
  stage.repeat = Repeat::kOnce;
  stage.function = [](Module& /*module*/, Context& context) {
    context.state<Examined>().nodes.clear();
    return absl::OkStatus();
  };
  return stage;
}

}  // namespace

std::vector<Stage> RegionStages() {
  return {Sweep("SwitchRegionLayout", {}), Sweep("SwitchEnclosedLayout", {.only_enclosed = true}),
          Sweep("SwitchLayoutWithRounding", {.may_round = true})};
}

}  // namespace graft::patterns::tfl
