// Registers the dialect.

#include <string>
#include <utility>

#include "graft/ir/status.h"
#include "graft/onnx/onnx.h"
#include "lib/onnx/keys.h"
#include "lib/onnx/meanings/meanings.h"
#include "lib/onnx/ops/table.h"
#include "lib/onnx/opsets.h"

namespace graft::onnx {
namespace {

bool IsRegion(const Graph& graph) {
  return graph.attrs().Find("PartitionedFromPattern") != nullptr ||
         graph.attrs()[key::kFunctionDomain].as_string() == kPartitionDomain;
}

absl::StatusOr<Node> CallAsFunction(Outline outline, Edit& edit) {
  const GraphRef body = edit.AddGraph(std::move(outline.body));
  return edit.Op(kCall, outline.operands, {{key::kCallee, body}}, outline.results);
}

}  // namespace

absl::Status RegisterOps(Registry& registry) {
  OpTable table(registry);
  for (const auto add :
       {AddControlFlow, AddElementwise, AddIndexing, AddNormalizations, AddProducts, AddQuantizers,
        AddRecurrent, AddReductions, AddReshapes, AddResizes, AddSlices, AddWindows}) {
    add(table);
  }
  AddOthers(table, registry);
  GRAFT_RETURN_IF_ERROR(table.status());

  internal::Definitions all(registry, kDialect, kPrefix);
  for (const auto define : {DefineArithmetic, DefineLayers, DefineMoves}) define(all);
  GRAFT_RETURN_IF_ERROR(all.status());
  return Define(registry, {.name = std::string(kDialect),
                           .is_sealed = IsRegion,
                           .call = CallAsFunction,
                           .ops = table.TakeRunnable(),
                           .sketch = SketchUse,
                           .is_pinned = IsPinned,
                           .shares_buffers = false});
}

}  // namespace graft::onnx
