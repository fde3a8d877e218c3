#include "lib/relay/meanings/meanings.h"

#include <string>
#include <utility>

#include "graft/ir/analysis.h"
#include "graft/ir/status.h"
#include "graft/relay/relay.h"
#include "lib/relay/meanings/groups.h"

namespace graft::relay {
namespace {

bool IsUnderstood(Node node) { return InferTypes(node).ok(); }

bool IsPartitioned(const Graph& graph) {
  const Attrs& attrs = graph.attrs();
  return attrs.Find("Composite") || attrs.Find("Compiler") || attrs["Primitive"].as_bool();
}

}  // namespace

absl::Status DefineMeanings(Registry& registry, std::vector<std::string> ops) {
  internal::Definitions all(registry, kDialect, "", IsUnderstood);
  for (const auto define :
       {meanings::DefineMoves, meanings::DefineArithmetic, meanings::DefineLayers})
    define(all);
  GRAFT_RETURN_IF_ERROR(all.status());
  return Define(registry, {.name = std::string(kDialect),
                           .names_values = false,
                           .is_sealed = IsPartitioned,
                           .call = CompositeCall(),
                           .ops = std::move(ops),
                           .sketch = meanings::SketchUse});
}

}  // namespace graft::relay
