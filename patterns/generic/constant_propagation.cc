#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "generic/passes.h"
#include "graft/eval/evaluator.h"
#include "graft/eval/tensors.h"
#include "graft/graft.h"

namespace graft::patterns {
namespace {

constexpr const char* kFoldAll = "fold-all";
constexpr const char* kFoldInputs = "constant-tensors-as-input";
// Of one fold: a few seconds at most.
constexpr double kMostWork = 2e9;

bool IsAbsentOrAtHand(Value value) { return !value || value.constant() != nullptr; }

// Weights in a form of their own, such as sparse ones.
bool IsPackedConstant(Value value) {
  const Node node = value.node();
  return node.has(Trait::kStorage) && !node.has(Trait::kMutableResult) &&
         std::ranges::all_of(node.operands(), IsAbsentOrAtHand);
}

bool HasConstantOperands(Node node) {
  for (int i = 0; i < node.num_operands(); ++i) {
    if (!IsAbsentOrAtHand(node.operand(i)) && !IsPackedConstant(node.operand(i))) return false;
  }
  return true;
}

bool ExpandsWeights(Node node) {
  return node.has(Trait::kDecompresses) || !std::ranges::all_of(node.operands(), IsAbsentOrAtHand);
}

// The bytes that the file holds on this node's account. Users of one constant share its bytes.
int64_t OperandBytes(Node node) {
  int64_t total = 0;
  for (const Value operand : node.operands()) {
    if (operand.constant() == nullptr) continue;
    const auto bytes = static_cast<int64_t>(operand.constant()->bytes().size());
    // Stops where the share no longer matters, as a constant can have very many users.
    int64_t users = 0;
    for (auto use = operand.uses().begin(); use != Uses::end() && users * users <= bytes; ++use) {
      ++users;
    }
    if (users * users <= bytes) total += bytes / users;
  }
  return total;
}

absl::StatusOr<Tensor> Unpack(Value value, const eval::Limits& limits) {
  std::vector<Tensor> parts;
  for (const Value part : value.node().operands())
    parts.push_back(part ? *part.constant() : Tensor());
  GRAFT_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                         eval::Evaluate(value.node(), parts, limits));
  return results[value.result_index()];
}

absl::StatusOr<std::vector<Tensor>> Execute(Node node, const eval::Limits& limits) {
  std::vector<Tensor> operands;
  for (const Value operand : node.operands()) {
    if (IsAbsentOrAtHand(operand)) {
      operands.push_back(operand ? *operand.constant() : Tensor());
    } else {
      GRAFT_ASSIGN_OR_RETURN(operands.emplace_back(), Unpack(operand, limits));
    }
  }
  return eval::Evaluate(node, operands, limits);
}

// Whether an elementwise operator gave back the very numbers that it took, as in requantizing
// zeros.
bool KeepsNumbers(Node node, const Tensor& result) {
  if (!node.has(Trait::kElementwise) || node.num_operands() != 1) return false;
  if (node.operand(0).constant() == nullptr) return false;
  const absl::StatusOr<Tensor> before = eval::Dequantize(*node.operand(0).constant());
  return before.ok() && before == eval::Dequantize(result);
}

// The evaluator rounds as the reference kernels do. Other kernels of a runtime may not.
Exactness ExactnessOfFold(Node node, const std::vector<Tensor>& results) {
  const auto is_quantized = [](Value value) { return value.type().is_quantized(); };
  const auto is_float = [](Value value) { return IsFloat(value.dtype()); };
  const bool takes_quantized = std::ranges::any_of(node.operands(), is_quantized);
  const bool gives_quantized = std::ranges::any_of(node.results(), is_quantized);
  const bool gives_float = std::ranges::any_of(node.results(), is_float);
  const auto rescales = [&](Value operand) {
    return is_quantized(operand) && !SameElements(operand.type(), node.type());
  };
  if (node.has(Trait::kMovesData) && std::ranges::none_of(node.operands(), rescales)) {
    return Exactness::kExact;
  }
  if (node.has(Trait::kDecompresses))
    return takes_quantized ? Exactness::kRounding : Exactness::kExact;
  if (gives_quantized || (takes_quantized && gives_float)) {
    return KeepsNumbers(node, results[0]) ? Exactness::kExact : Exactness::kLossy;
  }
  return gives_float || node.has(Trait::kRunsGraphs) ? Exactness::kRounding : Exactness::kExact;
}

struct Growth {
  int64_t bytes = 0;
};

// f(constants) -> constant
Outcome Fold(const Match& match, Edit& edit) {
  const Node node = match.root();
  if (HasEffects(edit, node) || IsCustom(node)) return Decline("it may have effects");
  if (node.has(Trait::kStorage)) return Decline("it stands for stored data");
  if (std::ranges::none_of(node.results(), &Value::has_uses)) return Decline("nothing uses it");
  const bool fold_all = edit.context().option(kFoldAll).as_bool();
  if (!fold_all && ExpandsWeights(node)) return Decline("it expands compressed weights");
  if (!fold_all && IsPinned(node)) return Decline("runtimes look for the operator where it is");

  Growth& growth = edit.context().state<Growth>();
  const int64_t freed = OperandBytes(node);
  eval::Limits limits;
  if (!fold_all) {
    limits.max_graph_calls = 10'000;
    limits.max_work = kMostWork;
    const bool is_free = node.has(Trait::kReshapes) && DialectOf(node.graph()).shares_buffers;
    if (!is_free) limits.max_result_bytes = freed + kHarmlessBytes;
  }
  limits.max_result_bytes =
      std::min(limits.max_result_bytes, kMaxAddedBytes - growth.bytes + freed);

  const absl::StatusOr<std::vector<Tensor>> results = Execute(node, limits);
  if (!results.ok()) {
    if (!fold_all && absl::IsResourceExhausted(results.status())) {
      return Decline("its result would bloat the file, or take too long");
    }
    const std::string why(results.status().message());
    edit.context().Warn(absl::StrCat(node.op().name, " is left unfolded: ", why));
    return Decline(why);
  }
  Values constants;
  int64_t added = -freed;
  for (int i = 0; i < node.num_results(); ++i) {
    const Tensor& result = (*results)[i];
    if (!Unify(result.type(), node.result(i).type()))
      return Decline("it has another type than stated");
    constants.push_back(edit.Constant(result));
    added += static_cast<int64_t>(result.bytes().size());
  }
  growth.bytes += added;
  edit.Replace(node, constants);
  return Accept(ExactnessOfFold(node, *results));
}

// An input with a default value -> that value
Outcome FixDefaultValue(const Match& match, Edit& edit) {
  if (!edit.context().option(kFoldInputs).as_bool()) return Decline("the caller may override it");
  if (!IsEntryPoint(edit)) return Decline("the graph's callers fix its inputs");
  const Value input = match.root();
  edit.Replace(input, edit.Constant(input.annotations()[kDefaultValue].as_tensor()));
  edit.RemoveInput(input);
  return Accept(Exactness::kInterface);
}

bool HasDefaultValue(Value input) {
  return input.annotations()[kDefaultValue].kind() == Attr::Kind::kTensor;
}

}  // namespace

Pass ConstantPropagation() {
  const Rule fix_input("FixDefaultValue", is_var().where("also a constant", HasDefaultValue),
                       FixDefaultValue);
  // Naming what the first operand can be lets the rewriter pass over most nodes at a glance.
  const auto candidate = is_op()(is_constant() | is_op(Trait::kStorage).shared(), variadic()) |
                         is_op()(is_absent(), variadic()) | is_op()(is_absent());
  const Rule fold("FoldConstants", candidate.where("fed by constants", HasConstantOperands), Fold,
                  {.exactness = Exactness::kRounding});
  return {
      .name = "ConstantPropagation",
      .index = 1,
      .description =
          "Executes operators whose inputs are all constant, and puts the results in "
          "their place",
      .stages = {{.rules = {fix_input}}, {.rules = {fold}}},
      .options = {{kFoldInputs, "Also fold constants that are listed as graph inputs", false},
                  {kFoldAll, "Also fold compressed weights, and results that bloat the file",
                   false}},
  };
}

}  // namespace graft::patterns
