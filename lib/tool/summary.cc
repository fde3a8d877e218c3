#include "lib/tool/summary.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_format.h"
#include "graft/ir/analysis.h"
#include "lib/ir/by_operator.h"
#include "lib/support/strings.h"
#include "lib/tool/arena.h"
#include "lib/tool/built_in.h"
#include "lib/tool/console.h"

namespace graft::tool {
namespace {

constexpr size_t kMostNearMisses = 20;

std::string Row(const std::string& label, const std::string& first, const std::string& second) {
  return absl::StrFormat("%-36s %12s %12s\n", Printable(label), first, second);
}

std::string Row(const std::string& label, int64_t first, int64_t second) {
  return Row(label, Cat(first), Cat(second));
}

}  // namespace

Measures Measure(const Module& module) {
  Measures measures;
  for (int i = 0; i < module.num_graphs(); ++i) {
    const Graph& graph = module.graph(i);
    internal::ByOperator<int64_t*> counts;
    for (const Node node : graph.operators()) {
      const OpDef& op = node.op();
      if (op.has(Trait::kStorage)) continue;
      int64_t*& count = counts[op];
      if (count == nullptr) count = &measures.counts[op.name];
      ++*count;
      ++measures.operators;
    }
    measures.peak_activation_bytes =
        std::max(measures.peak_activation_bytes, PeakActivationBytes(graph));
  }
  measures.versions = OperatorVersions(module);
  return measures;
}

void MeasureArena(const Module& module, Measures& measures) {
  const absl::StatusOr<memory::Arena> arena = ArenaOf(module);
  if (arena.ok()) measures.arena_head_bytes = arena->head, measures.arena_bytes = arena->total();
}

std::string Table(const Summary& summary) {
  const Measures &before = summary.before, &after = summary.after;
  std::string text = Row("", "before", "after");
  text += Row("operators", before.operators, after.operators);
  std::map<std::string, std::pair<int64_t, int64_t>> kinds;
  for (const auto& [name, count] : before.counts) kinds[name].first = count;
  for (const auto& [name, count] : after.counts) kinds[name].second = count;
  for (const auto& [name, counts] : kinds) {
    if (counts.first != counts.second) text += Row("  " + name, counts.first, counts.second);
  }
  text += Row("file bytes", before.bytes, after.bytes);
  text += Row("peak activation bytes", before.peak_activation_bytes, after.peak_activation_bytes);
  for (const auto& [label, figure] :
       {std::pair("Micro's arena head bytes", &Measures::arena_head_bytes),
        {"Micro's whole arena, about", &Measures::arena_bytes},
        {"multiplications", &Measures::multiplications}}) {
    const auto spell = [](std::optional<int64_t> number) { return number ? Cat(*number) : "-"; };
    if (before.*figure || after.*figure)
      text += Row(label, spell(before.*figure), spell(after.*figure));
  }
  return text;
}

std::string Regions(const Summary& summary) {
  if (!summary.regions) return "";
  const std::vector<int64_t>& sizes = *summary.regions;
  return Cat("partition: ", sizes.size(), sizes.size() == 1 ? " region" : " regions", " with ",
             std::reduce(sizes.begin(), sizes.end()), " operators\n");
}

std::vector<std::string> Notices(const Summary& summary) {
  const Measures &before = summary.before, &after = summary.after;
  std::vector<std::string> notices;
  for (const auto& [name, version] : after.versions) {
    const auto old = before.versions.find(name);
    if (old == before.versions.end()) {
      notices.push_back(Cat("the result needs ", name, " (version ", version,
                            "), a kind of operator that the input did not"));
    } else if (version > old->second) {
      notices.push_back(Cat("the result needs version ", version, " of ", name,
                            ", where the input needed version ", old->second));
    }
  }
  // An unknown dimension counts as 1, so the figure also rises when one merely becomes known.
  const bool learnt_shapes =
      std::ranges::any_of(summary.pipeline.passes, [](const PassReport& pass) {
        return (pass.name == "ShapeInference" || pass.name == "RefineShapes") &&
               pass.report.commits > 0;
      });
  if (before.arena_head_bytes && after.arena_head_bytes > before.arena_head_bytes) {
    notices.push_back(Cat("the head of TFLite Micro's arena rises from ", *before.arena_head_bytes,
                          " to ", *after.arena_head_bytes, " bytes"));
  }
  // That figure counts the slices of stripes as copies.
  if (after.peak_activation_bytes > before.peak_activation_bytes && !learnt_shapes &&
      !after.multiplications) {
    notices.push_back(Cat("peak activation memory rises from ", before.peak_activation_bytes,
                          " to ", after.peak_activation_bytes, " bytes"));
  }
  return notices;
}

std::string Explanation(const PipelineReport& report, const std::string& rule) {
  std::string text;
  for (const PassReport& pass : report.passes) {
    const RuleReport* counts = pass.report.Find(rule);
    if (counts == nullptr) continue;
    const std::vector<NearMiss>& misses = pass.report.near_misses;
    Append(text, rule, " (in ", pass.name, ") made ", counts->commits, " rewrites, and missed at ",
           misses.size(), " places", misses.empty() ? "\n" : ", the nearest first:\n");
    for (size_t i = 0; i < std::min(misses.size(), kMostNearMisses); ++i) {
      Append(text, "  ", Printable(ToString(misses[i])), "\n");
    }
    if (misses.size() > kMostNearMisses) text += "  ... --report lists them all\n";
  }
  return text;
}

}  // namespace graft::tool
