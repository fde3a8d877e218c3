// Type rules of operators that run graphs, keep state or draw random numbers.
//
// A rule reads the types that a callee states, and trusts their shapes only for operands that the
// callee's inputs describe. Refining the callee is the job of a pass.

#include <array>

#include "graft/ir/graph.h"
#include "graft/ir/module.h"
#include "graft/ir/status.h"
#include "lib/support/strings.h"
#include "lib/tflite/ops/operands.h"
#include "lib/tflite/ops/tables.h"

namespace graft::tflite {
namespace {

using enum DType;

// What holds for both.
Shape Either(const Shape& a, const Shape& b) {
  if (!a.has_rank() || a.rank() != b.rank()) return Shape::Unranked();
  Dims dims = a.dims();
  for (int i = 0; i < a.rank(); ++i) {
    if (dims[i] != b[i]) dims[i] = kDynamic;
  }
  return dims;
}

absl::StatusOr<Types> Either(Types a, const Types& b) {
  if (a.size() != b.size()) return Invalid("there are ", a.size(), " and ", b.size(), " results");
  for (size_t i = 0; i < a.size(); ++i) {
    const auto element = Unify(Type(a[i].dtype(), {}), Type(b[i].dtype(), {}));
    if (!element) return Invalid("result ", i, " is ", ToString(a[i]), " and ", ToString(b[i]));
    a[i] = element->WithShape(Either(a[i].shape(), b[i].shape()));
  }
  return a;
}

Types OperandTypes(const OpCall& call, int first) {
  Types types;
  for (int i = first; i < call.num_operands(); ++i) types.push_back(call.type(i));
  return types;
}

absl::StatusOr<Types> OutputsOf(const OpCall& call, GraphRef callee, const Types& arguments) {
  const Graph* graph = call.module != nullptr ? call.module->Find(callee) : nullptr;
  // A graph that has no outputs yet may still be under construction.
  if (graph == nullptr || graph->num_outputs() == 0) {
    return Types(call.results.begin(), call.results.end());
  }
  if (graph->num_inputs() != std::ssize(arguments)) {
    return Invalid("graph ", callee.index, " takes ", graph->num_inputs(), " inputs, not ",
                   arguments.size());
  }
  bool is_described = true;
  for (int i = 0; i < graph->num_inputs(); ++i) {
    const Shape& stated = graph->input(i).shape();
    is_described = is_described && Either(stated, arguments[i].shape()) == stated;
  }
  Types outputs;
  for (const Output& output : graph->outputs()) {
    const Value value = output.value;
    outputs.emplace_back(value.dtype(), is_described ? value.shape() : Shape::Unranked());
  }
  return outputs;
}

absl::StatusOr<Types> Call(const OpCall& call) {
  return OutputsOf(call, call.attr(call.op->graph_attrs[0]).as_graph(), OperandTypes(call, 0));
}

absl::StatusOr<Types> OneOf(const OpCall& call, const std::vector<GraphRef>& branches) {
  if (branches.empty()) return Invalid("there are no branches");
  const Types arguments = OperandTypes(call, 1);
  GRAFT_ASSIGN_OR_RETURN(Types results, OutputsOf(call, branches[0], arguments));
  for (const GraphRef branch : std::span(branches).subspan(1)) {
    GRAFT_ASSIGN_OR_RETURN(const Types outputs, OutputsOf(call, branch, arguments));
    GRAFT_ASSIGN_OR_RETURN(results, Either(results, outputs));
  }
  return results;
}

absl::StatusOr<Types> If(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckDType(call, 0, {kBool}));
  return OneOf(call, {call.attr("then_subgraph_index").as_graph(),
                      call.attr("else_subgraph_index").as_graph()});
}

absl::StatusOr<Types> Case(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckIndices(call, 0));
  return OneOf(call, GraphsIn(*call.attrs));
}

absl::StatusOr<Types> While(const OpCall& call) {
  const GraphRef body = call.attr("body_subgraph_index").as_graph();
  Types carried = OperandTypes(call, 0);
  // The second round is for a body whose outputs are not what its inputs describe.
  for (int round = 0; round < 2; ++round) {
    GRAFT_ASSIGN_OR_RETURN(const Types outputs, OutputsOf(call, body, carried));
    GRAFT_ASSIGN_OR_RETURN(carried, Either(carried, outputs.empty() ? carried : outputs));
  }
  return carried;
}

absl::StatusOr<Types> NoResults(const OpCall& /*call*/) { return Types(); }

// The runtime takes the shape of a handle or of a variable from the file.
absl::StatusOr<Type> Handle(const OpCall& call) {
  return Type(kResource, call.results.empty() ? Shape() : call.results[0].shape());
}

absl::StatusOr<Type> ReadVariable(const OpCall& call) {
  return call.results.empty() ? Type() : call.results[0];
}

absl::StatusOr<Type> HashtableFind(const OpCall& call) {
  return Type(call.type(2).dtype(), call.type(1).shape());
}

absl::StatusOr<Type> HashtableSize(const OpCall& /*call*/) { return Type(kInt64, {1}); }

absl::StatusOr<Type> Random(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, ShapeIn(call, 0));
  return Type(StatedDType(call, kFloat32), shape);
}

absl::StatusOr<Type> Multinomial(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Dims logits, DimsOf(call, 0, 2));
  GRAFT_ASSIGN_OR_RETURN(const MaybeInt stated, ScalarOf(call, 1));
  GRAFT_ASSIGN_OR_RETURN(const int64_t samples, SizeIn(stated));
  return Type(StatedDType(call, kInt64), {logits[0], samples});
}

constexpr auto kControlRules = std::to_array<RuleEntry>({
    {"call stablehlo_composite", Call},
    {"if", If},
    {"stablehlo_case", Case},
    {"while", While},
    {"assign_variable call_once hashtable_import", NoResults},
    {"hashtable var_handle", Handle},
    {"read_variable", ReadVariable},
    {"hashtable_find", HashtableFind},
    {"hashtable_size", HashtableSize},
    {"random_standard_normal random_uniform", Random},
    {"multinomial", Multinomial},
});

}  // namespace

std::span<const RuleEntry> ControlRules() { return kControlRules; }

}  // namespace graft::tflite
