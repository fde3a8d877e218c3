// Moving transposes through whole regions of operators that work in any layout.
//
// A region is a connected set of such operators. Switching it to another layout puts a transpose on
// each value that enters or leaves it, and those cancel against the transposes that were there. The
// switch is one edit. It is made only if it leaves no more operators and no more transposed bytes,
// and less of one of them, so it cannot go on for ever. A sweep looks at each operator once.

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "generic/passes.h"
#include "graft/eval/tensors.h"

namespace graft::patterns {
namespace {

using NodeSet = absl::flat_hash_set<Node>;
using Region = std::vector<AnyLayout>;

// The operators that some region of this sweep has had.
struct Examined {
  NodeSet nodes;
};

// The operators connected to `start`, in the order in which they run. A result that lacks axes ends
// the region, and so does an operator whose rounding must not change.
Region GrowRegion(Edit& edit, Node start, bool may_round) {
  NodeSet& examined = edit.context().state<Examined>().nodes;
  int rank = -1;
  Region region;
  const auto join = [&](Node node, bool as_producer) {
    if (!node.is_operator() || examined.contains(node)) return;
    auto layout = LayoutOf(node);
    if (!layout || (!region.empty() && layout->rank != rank) || IsPinned(node)) return;
    rank = layout->rank;
    if (layout->rounds && (!may_round || FeedsQuantizer(edit, node))) return;
    if (as_producer && !layout->dropped.empty()) return;
    examined.insert(node);
    region.push_back(*std::move(layout));
  };
  join(start, false);
  for (size_t i = 0; i < region.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
    for (const Value operand : Values(region[i].inputs)) join(operand.node(), true);
    for (const Value result : region[i].like.results()) {
      if (result.rank() != rank) continue;
      for (const Use use : result.uses()) join(use.user, false);
    }
  }
  std::ranges::sort(region, &Node::is_before, &AnyLayout::like);
  return region;
}

// The permutation that would cancel the most transposes around `region`.
std::optional<Permutation> BestPermutation(const Region& region) {
  const int rank = region.front().rank;
  // The rank is small, and so is this list.
  std::vector<std::pair<Permutation, int>> votes;
  NodeSet seen;
  const auto vote = [&](Node node, bool undo) {
    const auto transpose = As<Transpose>(node);
    if (!transpose || node.type().rank() != rank || !seen.insert(node).second) return;
    const Permutation p = undo ? transpose->permutation.Inverse() : transpose->permutation;
    auto entry = std::ranges::find(votes, p, [](const auto& pair) { return pair.first; });
    if (entry == votes.end()) entry = votes.emplace(entry, p, 0);
    ++entry->second;
  };
  for (const AnyLayout& op : region) {
    for (const Value operand : op.inputs) vote(operand.node(), true);
    for (const Value result : op.like.results()) {
      for (const Use use : result.uses()) vote(use.user, false);
    }
  }
  if (votes.empty()) return std::nullopt;
  return std::ranges::max(votes, {}, [](const auto& pair) { return pair.second; }).first;
}

// The operators of `region` that lie on a path from a transpose that `p` undoes to one that is `p`.
Region Enclosed(Region region, const Permutation& p) {
  const auto is = [](Node node, const Permutation& wanted) {
    return As<Transpose>(node).value_or(Transpose()).permutation == wanted;
  };
  const Permutation inverse = p.Inverse();
  NodeSet below, between;
  for (const AnyLayout& op : region) {
    for (const Value operand : op.inputs) {
      if (below.contains(operand.node()) || is(operand.node(), inverse)) below.insert(op.like);
    }
  }
  for (auto op = region.rbegin(); op != region.rend(); ++op) {
    if (!below.contains(op->like)) continue;
    for (const Value result : op->like.results()) {
      for (const Use use : result.uses()) {
        if (between.contains(use.user) || is(use.user, p)) between.insert(op->like);
      }
    }
  }
  std::erase_if(region, [&](const AnyLayout& op) { return !between.contains(op.like); });
  return region;
}

bool IsReshape(Node node) { return As<Reshape>(node) && HasSettledShape(node); }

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
  Switch(Edit& edit, const Region& region, Permutation permutation)
      : edit_(edit), p_(std::move(permutation)) {
    for (const AnyLayout& op : region) members_.insert(op.like);
    for (AnyLayout layout : region) {
      const Node node = layout.like;
      for (Value& operand : layout.inputs) operand = Enter(operand);
      if (!edit_.status().ok()) return;
      layout.permutation = p_;
      const Node clone = Relayout(edit_, layout);
      if (!edit_.status().ok()) return;
      clones_.push_back(clone);
      bytes_ += BroadcastBytes(clone) - BroadcastBytes(node);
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
    const auto transpose = As<Transpose>(value.node());
    if (!transpose || transpose->permutation.KeepsOrder(transpose->input.shape())) return;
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

    const Tensor* stored = StoredConstant(value);
    // Kernels that scale may round the last few elements in another way.
    const bool rounds = stored != nullptr && !value.is_constant() && stored->type().is_quantized();
    if (stored != nullptr && !(rounds && FeedsQuantizer(edit_, value.node()))) {
      auto moved = eval::Reshape(*stored, full);
      if (moved.ok()) moved = eval::Transpose(*moved, p_.axes());
      if (moved.ok()) {
        if (!value.is_constant()) Bypass(value);
        operators_ += !value.is_constant();
        rounds_ |= rounds;
        return StoredLike(edit_, value, *std::move(moved));
      }
    }
    const Node producer = value.node();
    const Value before = Current(producer.operand(0));
    const bool stays = replaced_.contains(value);
    if (const auto first = As<Transpose>(producer); first && !stays && value.rank() == p_.rank()) {
      Bypass(value);
      return Added(Transposed(edit_, before, first->permutation.Then(p_)), before);
    }
    if (!stays && in_order && IsReshape(producer)) {
      Bypass(value);
      return Added(Reshaped(edit_, before, wanted), before);
    }
    value = Current(value);
    if (in_order && IsSettledByCount(full)) return Added(Reshaped(edit_, value, wanted), value);
    while (value && value.rank() < p_.rank()) {
      const Dims raised(dims.end() - value.rank() - 1, dims.end());
      value = Added(Reshaped(edit_, value, raised), value);
    }
    return Added(Transposed(edit_, value, p_), value);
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
      if (const auto next = As<Transpose>(user); next && index == 0) {
        Count(user, -1);
        Replace(user, Added(Transposed(edit_, now, back.Then(next->permutation)), now));
      } else if (index == 0 && in_order && IsReshape(user)) {
        Count(user, -1);
        Replace(user, Added(Reshaped(edit_, now, user.type().shape()), now));
      } else {
        needed = true;
      }
    }
    if (needed) Replace(old, Added(Transposed(edit_, now, back), now));
  }

  void Replace(Value old, Value replacement) {
    // A file needs a copy to give one value two names of the interface.
    if (old.is_output() && !outputs_.insert(replacement).second) ++operators_;
    replaced_[old] = replacement;
    edit_.Replace(old, replacement);
  }

  Edit& edit_;
  NodeSet members_;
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
    Region region = GrowRegion(edit, match.root(), choice.may_round);
    if (region.empty()) return Decline("it needs its layout, or its region has been examined");
    const auto permutation = BestPermutation(region);
    if (!permutation) return Decline("no transpose borders on its region");
    if (choice.only_enclosed) region = Enclosed(std::move(region), *permutation);
    const Switch change(edit, region, *permutation);
    if (!change.gains()) return Decline("another layout would gain nothing");
    edit.context().state<Examined>().nodes.insert(change.clones().begin(), change.clones().end());
    return Accept(change.rounds() ? Exactness::kRounding : Exactness::kExact);
  };
  const NodePattern any = is_op(Trait::kElementwise | Trait::kPure) | op_for<AnyLayout>() |
                          op_for<Concat>() | op_for<Pad>() | op_for<Reduce>();
  const auto rounds = [](Node node) {
    return IsFloat(node.type().dtype()) && LayoutOf(node).value_or(AnyLayout()).rounds;
  };
  return {std::move(name),
          choice.may_round ? any.where("rounding by its layout", rounds) : any,
          rewrite,
          {.exactness = choice.may_round ? Exactness::kRounding : Exactness::kExact}};
}

// Consumers come first, so a region grows from its last root. Quantizers are looked for behind each
// operator that rounds, not just behind that root.
Stage Sweep(std::string name, Choice choice) {
  Stage stage = Guarded({SwitchRule(std::move(name), choice)}, BeforeQuantizers::kAllow);
  stage.needs_root = op_for<Transpose>();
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

}  // namespace graft::patterns
