#include "lib/tool/regions.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "graft/ir/analysis.h"
#include "lib/support/strings.h"

namespace graft::tool {

std::vector<std::vector<Node>> FindRegions(const Module& module, int first_region) {
  std::vector<std::vector<Node>> regions;
  for (int i = first_region; i < module.num_graphs(); ++i)
    regions.push_back(module.graph(i).operators());
  for (int i = 0; i < first_region && !regions.empty(); ++i) {
    for (const Node node : module.graph(i).operators()) {
      for (const GraphRef callee : GraphsIn(node.attrs())) {
        if (callee.index >= first_region) regions[callee.index - first_region].push_back(node);
      }
    }
  }
  return regions;
}

DotOptions MarksOf(const Module& module, std::vector<std::vector<Node>> regions,
                   const std::vector<const Target*>& targets) {
  absl::flat_hash_set<Node> calls;
  for (const std::vector<Node>& region : regions) calls.insert(region.back());
  DotOptions marks = {.highlights = std::move(regions)};
  for (const Target* target : targets) {
    for (const auto& [node, reason] : target->Refusals(module)) {
      if (!calls.contains(node))
        marks.remarks.emplace_back(node, Cat(target->name(), ": ", reason));
    }
  }
  return marks;
}

}  // namespace graft::tool
