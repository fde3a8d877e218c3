// Registers Relay's operators, and defines those that run graphs or only annotate.

#include <algorithm>
#include <memory>
#include <utility>

#include "graft/eval/evaluator.h"
#include "graft/ir/graph.h"
#include "graft/relay/relay.h"
#include "lib/relay/conventions.h"
#include "lib/relay/meanings/meanings.h"
#include "lib/relay/op_tools.h"

namespace graft::relay {
namespace {

absl::StatusOr<Types> OutputTypes(const OpCall& call, std::string_view key) {
  const Graph* graph = call.module ? call.module->Find(call.attr(key).as_graph()) : nullptr;
  // A graph that an edit adds is not in the module before the commit.
  if (graph == nullptr && !call.results.empty())
    return Types(call.results.begin(), call.results.end());
  if (graph == nullptr) return Invalid(key, " names no graph");
  Types types;
  for (const Output& output : graph->outputs()) types.push_back(output.value.type());
  return types;
}

absl::Status CallTypes(const OpCall& call, Types& results) {
  GRAFT_ASSIGN_OR_RETURN(results, OutputTypes(call, kCallee));
  return absl::OkStatus();
}

absl::Status IfTypes(const OpCall& call, Types& results) {
  GRAFT_ASSIGN_OR_RETURN(const Types first, OutputTypes(call, kThenBranch));
  GRAFT_ASSIGN_OR_RETURN(const Types second, OutputTypes(call, kElseBranch));
  if (first.size() != second.size()) return Invalid("the branches give different types");
  for (size_t i = 0; i < first.size(); ++i) {
    std::optional<Type> either = EitherType(first[i], second[i]);
    if (!either) return Invalid("the branches give different types");
    results.push_back(*std::move(either));
  }
  return absl::OkStatus();
}

TensorsOr RunCall(const OpCall& call) {
  return call.runtime->Call(call, call.attr(kCallee).as_graph(),
                            Operands(call, 0, call.num_operands()));
}

TensorsOr RunIf(const OpCall& call) {
  const std::optional<Ints> condition = KnownInts(call, 0);
  if (!condition || condition->size() != 1) return Invalid("the condition is not a scalar");
  return call.runtime->Call(call,
                            call.attr(condition->front() ? kThenBranch : kElseBranch).as_graph(),
                            Operands(call, 1, call.num_operands() - 1));
}

void AddControlOps(Ops& ops) {
  ops.push_back({.name = kCallOp,
                 .traits = Trait::kRunsGraphs | Trait::kCall,
                 .infer = CallTypes,
                 .kernel = RunCall,
                 .graph_attrs = {kCallee}});
  ops.push_back({.name = kIfOp,
                 .min_operands = 1,
                 .traits = Trait::kRunsGraphs | Trait::kConditional,
                 .infer = IfTypes,
                 .kernel = RunIf,
                 .graph_attrs = {kThenBranch, kElseBranch}});
}

// They mark places for later passes of TVM, so they are not pure: nothing may fold or merge them.
void AddAnnotationOps(Ops& ops) {
  for (const char* name :
       {"annotation.compiler_begin", "annotation.compiler_end", "annotation.stop_fusion",
        "annotation.cast_hint", "on_device", "device_copy"}) {
    Add(ops, {name, 1, SameType, Reshaped}).traits = Trait::kNone;
  }
}

// Common operators of which only purity is known. Their types come from the text.
void AddUntypedOps(Ops& ops) {
  for (const char* name : {"adv_index",
                           "argsort",
                           "argwhere",
                           "cumprod",
                           "cumsum",
                           "dyn.expand_dims",
                           "dyn.full",
                           "dyn.image.resize2d",
                           "dyn.nn.pad",
                           "dyn.ones",
                           "dyn.squeeze",
                           "dyn.tile",
                           "dyn.topk",
                           "dyn.zeros",
                           "einsum",
                           "gather",
                           "gather_nd",
                           "image.resize",
                           "nn.batch_to_space_nd",
                           "nn.depth_to_space",
                           "nn.group_norm",
                           "nn.l2_normalize",
                           "nn.mirror_pad",
                           "nn.space_to_batch_nd",
                           "nn.space_to_depth",
                           "one_hot",
                           "reverse",
                           "scatter_nd",
                           "sort",
                           "topk",
                           "trilu"}) {
    ops.push_back({.name = name, .traits = Trait::kPure});
  }
}

// NOLINTNEXTLINE(misc-no-recursion): lists nest as deep as a reader's limit allows.
bool HoldsVerbatim(const Attr& attr) {
  return IsVerbatim(attr) ||
         (attr.kind() == Attr::Kind::kList && std::ranges::any_of(attr.as_list(), HoldsVerbatim));
}

absl::Status CheckUnderstood(const OpCall& call) {
  if (call.attrs == nullptr || !call.op->has(Trait::kPure)) return absl::OkStatus();
  for (const auto& [key, value] : *call.attrs) {
    if (HoldsVerbatim(value)) return Unimplemented("the text lacks the value of an attribute");
  }
  return absl::OkStatus();
}

// No rule or kernel has to think of attributes that were not understood, or of absurd results.
void Guard(OpDef& op) {
  if (op.infer == nullptr) return;
  op.infer = [infer = std::move(op.infer)](const OpCall& call, Types& results) -> absl::Status {
    GRAFT_RETURN_IF_ERROR(CheckUnderstood(call));
    GRAFT_RETURN_IF_ERROR(infer(call, results));
    for (const Type& type : results) GRAFT_RETURN_IF_ERROR(CheckLimits(type.shape()));
    return absl::OkStatus();
  };
}

}  // namespace

absl::Status RegisterOps(Registry& registry) {
  Ops ops;
  for (const auto add : {AddControlOps, AddElementwiseOps, AddReshapingOps, AddSlicingOps,
                         AddCreatingOps, AddReducingOps, AddLinearOps, AddImageOps,
                         AddQuantizingOps, AddAnnotationOps, AddUntypedOps}) {
    add(ops);
  }
  std::vector<std::string> names;
  for (OpDef& op : ops) {
    names.push_back(op.name);
    Guard(op);
    GRAFT_RETURN_IF_ERROR(registry.Register(std::move(op)));
  }
  return DefineMeanings(registry, std::move(names));
}

CallBuilder CompositeCall() {
  return [](Outline outline, Edit& edit) -> absl::StatusOr<Node> {
    const GraphRef callee = edit.AddGraph(std::move(outline.body));
    return edit.Op(kCallOp, outline.operands, {{kCallee, callee}}, outline.results);
  };
}

}  // namespace graft::relay
