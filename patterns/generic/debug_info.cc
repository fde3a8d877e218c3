#include "generic/passes.h"
#include "graft/graft.h"

namespace graft::patterns {
namespace {

void StripSpans(Graph& graph) {
  for (const Value input : graph.inputs()) graph.SetSpan(input.node(), {});
  for (const Value constant : graph.constants()) graph.SetSpan(constant.node(), {});
  // Control edges know operators by the lines of their spans.
  const bool keep_lines = graph.attrs().Find("control_edges") != nullptr;
  for (const Node node : graph.operators()) {
    Span span = keep_lines ? node.span() : Span();
    span.first.column = span.last.column = 0;
    graph.SetSpan(node, span);
  }
}

absl::Status Strip(Module& module, Context& /*context*/) {
  for (int i = 0; i < module.num_graphs(); ++i) StripSpans(module.graph(i));
  return absl::OkStatus();
}

}  // namespace

Pass StripDebugInfo() {
  return {.name = "StripDebugInfo",
          .index = 160,
          .description =
              "Removes spans, and where a format has them, debug metadata and long internal names",
          .stages = {{.function = Strip}}};
}

}  // namespace graft::patterns
