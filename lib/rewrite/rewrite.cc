#include "graft/rewrite/rewrite.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "graft/ir/analysis.h"
#include "graft/ir/status.h"
#include "lib/pattern/explain.h"
#include "lib/rewrite/driver.h"
#include "lib/rewrite/supervisor.h"
#include "lib/support/closest.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

absl::StatusOr<Report> DriveEach(std::span<Graph* const> graphs, const RuleSet& rules,
                                 const RewriteOptions& options, internal::Bookmarks* bookmarks) {
  Report report;
  report.rules.resize(rules.rules().size());
  for (size_t i = 0; i < report.rules.size(); ++i) report.rules[i].name = rules.rules()[i].name();
  if (!options.explain.empty() && report.Find(options.explain) == nullptr) {
    std::vector<std::string_view> names;
    for (const Rule& rule : rules.rules()) names.emplace_back(rule.name());
    return Invalid("there is no rule ", options.explain, DidYouMean(options.explain, names));
  }
  Context own;
  Context& context = options.context != nullptr ? *options.context : own;
  for (Graph* graph : graphs) {
    internal::Bookmark* bookmark = bookmarks != nullptr ? &(*bookmarks)[graph] : nullptr;
    GRAFT_RETURN_IF_ERROR(internal::Drive(*graph, rules, options, context, report, bookmark));
    if (report.reached_max_rewrites) break;
  }
  report.warnings = own.warnings();
  internal::SortNearestFirst(report.near_misses);
  return report;
}

absl::StatusOr<Report> RewriteGraphs(std::span<Graph* const> graphs, const RuleSet& rules,
                                     const RewriteOptions& options,
                                     internal::Bookmarks* bookmarks = nullptr) {
  internal::Supervisor* supervisor = graphs.empty() ? nullptr : graphs[0]->storage().supervisor;
  if (supervisor == nullptr) return DriveEach(graphs, rules, options, bookmarks);
  absl::StatusOr<Report> report = DriveEach(graphs, rules, supervisor->Bound(options), bookmarks);
  if (report.ok()) supervisor->Count(*report);
  return report;
}

}  // namespace

const RuleReport* Report::Find(std::string_view rule) const {
  const auto found = std::ranges::find(rules, rule, &RuleReport::name);
  return found == rules.end() ? nullptr : &*found;
}

absl::StatusOr<Report> Rewrite(Graph& graph, const RuleSet& rules, const RewriteOptions& options) {
  Graph* const only = &graph;
  return RewriteGraphs(std::span(&only, 1), rules, options);
}

absl::StatusOr<Report> Rewrite(Module& module, const RuleSet& rules,
                               const RewriteOptions& options) {
  return internal::RewriteChanged(module, rules, options, nullptr);
}

absl::StatusOr<Report> internal::RewriteChanged(Module& module, const RuleSet& rules,
                                                const RewriteOptions& options,
                                                Bookmarks* bookmarks) {
  std::vector<Graph*> graphs;
  for (const GraphRef ref : CalleesFirst(module)) graphs.push_back(&module.graph(ref.index));
  return RewriteGraphs(graphs, rules, options, bookmarks);
}

void internal::Accumulate(Report part, Report& sum) {
  for (RuleReport& rule : part.rules) {
    const auto known = std::ranges::find(sum.rules, rule.name, &RuleReport::name);
    if (known == sum.rules.end()) {
      sum.rules.push_back(std::move(rule));
      continue;
    }
    for (const auto count : {&RuleReport::attempts, &RuleReport::accepted, &RuleReport::commits,
                             &RuleReport::declined, &RuleReport::blocked_by_claim,
                             &RuleReport::blocked_by_outside_user, &RuleReport::unvisited}) {
      (*known).*count += rule.*count;
    }
    for (const auto& [target, count] : rule.blocked_by_target)
      known->blocked_by_target[target] += count;
    known->exactness = std::max(known->exactness, rule.exactness);
    known->time += rule.time;
  }
  sum.commits += part.commits;
  sum.sweeps += part.sweeps;
  sum.reached_max_rewrites = part.reached_max_rewrites;
}

void internal::DropJournals(Module& module) {
  for (int i = 0; i < module.num_graphs(); ++i) module.graph(i).storage().journal = nullptr;
}

absl::StatusOr<std::vector<NearMiss>> Explain(const Graph& graph, const RuleSet& rules,
                                              std::string_view rule, RewriteOptions options) {
  // The whole module is copied, since patterns and edits may reach other graphs.
  const Module* module = graph.module();
  Module scratch = module != nullptr ? module->Clone() : Module(graph.registry());
  const GraphRef ref = module != nullptr ? module->RefOf(graph) : scratch.AddGraph(graph.Clone());
  Graph& copy = scratch.graph(ref.index);
  options.explain = rule;
  GRAFT_ASSIGN_OR_RETURN(Report report, Rewrite(copy, rules, options));
  for (NearMiss& miss : report.near_misses) miss.root = graph.storage().Counterpart(miss.root);
  return std::move(report.near_misses);
}

}  // namespace graft
