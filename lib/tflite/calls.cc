#include "graft/tflite/calls.h"

#include <utility>

#include "graft/ir/status.h"
#include "graft/tflite/tflite.h"
#include "lib/support/strings.h"
#include "lib/tflite/keys.h"

namespace graft::tflite {

CallBuilder CompositeCall(std::string attributes, int32_t version) {
  Attrs common = {{"version", version}};
  if (!attributes.empty()) common.Set("composite_attributes", std::move(attributes));
  return [common](Outline outline, Edit& edit) -> absl::StatusOr<Node> {
    const GraphRef body = edit.AddGraph(std::move(outline.body));
    return edit.Op("tfl.stablehlo_composite", outline.operands,
                   common.With({{"name", outline.name}, {"decomposition_subgraph_index", body}}),
                   outline.results);
  };
}

CallBuilder CustomCall(std::function<absl::StatusOr<std::string>(const Graph& body)> compile) {
  return [compile = std::move(compile)](Outline outline, Edit& edit) -> absl::StatusOr<Node> {
    GRAFT_ASSIGN_OR_RETURN(std::string options, compile(*outline.body));
    Attrs attrs = {{std::string(key::kCustomOptions), std::move(options)}};
    if (!outline.has_effects) attrs.Set(kPureAttr, true);
    return edit.Op(Cat(kCustomPrefix, outline.name), outline.operands, attrs, outline.results);
  };
}

}  // namespace graft::tflite
