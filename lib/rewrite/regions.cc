// Partitioning by target.
//
// Each operator gets the lowest level that is not below that of its producers, or of the effect
// before it: even if it is accepted, and odd if not. The even levels are the regions. No two of
// them could be one, as a refused operator leads from each to the next.

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graft/ir/analysis.h"
#include "graft/ir/status.h"
#include "graft/rewrite/partition.h"
#include "lib/rewrite/copy.h"
#include "lib/rewrite/effects.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

using internal::IsWeight;

// Empty unless the node calls a composite.
std::string_view CompositeName(Node node) {
  if (!node.has(Trait::kCall) || node.op().graph_attrs.empty()) return {};
  const std::string& key = node.op().composite_attr;
  if (!node.attr(key).is_none()) return node.attr(key).as_string();
  const Graph* callee = node.graph().module()->Find(node.attr(node.op().graph_attrs[0]).as_graph());
  return callee != nullptr ? callee->attrs()[key].as_string() : std::string_view();
}

class RegionFinder {
 public:
  RegionFinder(Module& module, const Target& target, const PartitionOptions& options)
      : module_(module), target_(target), options_(options), accepts_graph_(module.num_graphs()) {
    // The main graph is called by nothing, as a rule, and is the largest.
    for (const GraphRef ref : CalleesFirst(module)) {
      accepts_graph_[ref.index] =
          ref.index > 0 && std::ranges::all_of(module.graph(ref.index).operators(),
                                               [&](Node node) { return Accepts(node); });
    }
  }

  // Orders each graph so that a region's operators follow each other. Gives each by its last one.
  absl::StatusOr<absl::flat_hash_map<Node, std::vector<Node>>> Find() {
    is_listed_.resize(module_.num_graphs());
    for (int i = 0; i < module_.num_graphs(); ++i) {
      if (module_.is_exported(module_.graph(i))) List({i});
    }
    while (!pending_.empty()) {
      Graph& graph = *pending_.back();
      pending_.pop_back();
      GRAFT_RETURN_IF_ERROR(FindIn(graph));
    }
    return std::move(regions_);
  }

 private:
  bool Accepts(Node node) const {
    const bool accepts_callees = std::ranges::all_of(GraphsIn(node.attrs()), [&](GraphRef ref) {
      return module_.Find(ref) != nullptr && accepts_graph_[ref.index];
    });
    const std::string_view composite = CompositeName(node);
    if (composite.empty()) return accepts_callees && target_.Judge(node).accepted();
    return composite != options_.name && (accepts_callees || target_.Judge(node).accepted());
  }

  bool Gathers(Node node) const {
    const auto stays_outside = [&](Value value) {
      const Node source = value.node();
      return source.has(Trait::kMutableResult) || (source.has(Trait::kStorage) && !Accepts(source));
    };
    return !node.has(Trait::kStorage) && !node.has(Trait::kMutableResult) &&
           std::ranges::none_of(node.operands(), stays_outside) && Accepts(node);
  }

  void List(GraphRef ref) {
    if (module_.Find(ref) == nullptr || is_listed_[ref.index]) return;
    is_listed_[ref.index] = true;
    pending_.push_back(&module_.graph(ref.index));
  }

  // Weights are in no level.
  std::vector<std::vector<Node>> LevelsOf(const Graph& graph) {
    std::vector<std::vector<Node>> levels;
    std::vector<size_t> level_of(graph.id_limit());
    size_t level_of_effects = 0;
    for (const Node node : graph.operators()) {
      if (IsWeight(node)) continue;
      const bool has_effects = effects_.Of(node);
      size_t level = has_effects ? level_of_effects : 0;
      for (const Value operand : node.operands()) {
        level = std::max(level, level_of[operand.node().id()]);
      }
      if ((level % 2 == 0) != Gathers(node)) ++level;
      if (has_effects) level_of_effects = level;
      level_of[node.id()] = level;
      if (levels.size() <= level) levels.resize(level + 1);
      levels[level].push_back(node);
    }
    return levels;
  }

  // With the weights that the target can unpack.
  std::vector<Node> Complete(std::vector<Node> region) const {
    for (size_t i = 0; i < region.size() && options_.embed_constants; ++i) {
      for (const Value operand : region[i].operands()) {
        if (IsWeight(operand.node()) && Accepts(operand.node())) region.push_back(operand.node());
      }
    }
    return region;
  }

  absl::Status FindIn(Graph& graph) {
    const std::vector<std::vector<Node>> levels = LevelsOf(graph);
    const size_t regions_before = regions_.size();
    for (size_t i = 0; i < levels.size(); ++i) {
      if (i % 2 == 0 && std::ssize(levels[i]) >= std::max<int64_t>(options_.min_operators, 1)) {
        regions_[levels[i].back()] = Complete(levels[i]);
        continue;
      }
      for (const Node node : levels[i]) {
        if (!CompositeName(node).empty()) continue;
        for (const GraphRef callee : GraphsIn(node.attrs())) List(callee);
      }
    }
    return regions_.size() == regions_before ? absl::OkStatus() : OrderByLevel(graph, levels);
  }

  // A weight is unpacked just before the first operator that reads it.
  static absl::Status OrderByLevel(Graph& graph, const std::vector<std::vector<Node>>& levels) {
    std::vector<Node> order;
    std::vector<bool> is_placed(graph.id_limit());
    const auto place = [&](Node node) {
      if (!node.is_operator() || is_placed[node.id()]) return;
      is_placed[node.id()] = true;
      order.push_back(node);
    };
    for (const std::vector<Node>& level : levels) {
      for (const Node& node : level) {
        std::ranges::for_each(internal::WithWeights({&node, 1}), place);
      }
    }
    std::ranges::for_each(graph.operators(), place);
    return Reorder(graph, order);
  }

  Module& module_;
  const Target& target_;
  const PartitionOptions& options_;
  internal::Effects effects_;
  std::vector<bool> accepts_graph_;
  std::vector<bool> is_listed_;
  std::vector<Graph*> pending_;
  absl::flat_hash_map<Node, std::vector<Node>> regions_;
};

}  // namespace

absl::StatusOr<Report> Partition(Module& module, const Target& target, PartitionOptions options) {
  if (options.name.empty()) options.name = target.name();
  GRAFT_ASSIGN_OR_RETURN(const auto regions, RegionFinder(module, target, options).Find());
  const Rule rule(
      Cat("Partition(", options.name, ")"),
      is_op().where("a region's last", [&](Node node) { return regions.contains(node); }),
      [&](const Match& match, Edit& edit) {
        return OutlineNodes(edit, regions.at(match.root()), options);
      });
  GRAFT_ASSIGN_OR_RETURN(const RuleSet rules, RuleSet::Compile(module.registry(), {rule}));
  return Rewrite(module, rules);
}

}  // namespace graft
