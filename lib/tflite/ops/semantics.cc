#include "lib/tflite/ops/semantics.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graft/ir/status.h"
#include "lib/support/strings.h"
#include "lib/tflite/ops/tables.h"

namespace graft::tflite {
namespace {

template <typename Row>
using Index = absl::flat_hash_map<absl::string_view, const Row*>;

template <typename Row>
Index<Row> IndexOf(std::initializer_list<std::span<const Row>> tables) {
  Index<Row> index;
  for (const std::span<const Row> table : tables) {
    for (const Row& row : table) {
      for (const absl::string_view name : absl::StrSplit(ToAbsl(row.names), ' '))
        index[name] = &row;
    }
  }
  return index;
}

absl::Status Infer(const RuleEntry& rule, const OpCall& call, Types& results) {
  if (rule.several != nullptr) {
    GRAFT_ASSIGN_OR_RETURN(const Types types, rule.several(call));
    results.insert(results.end(), types.begin(), types.end());
  } else {
    GRAFT_ASSIGN_OR_RETURN(Type type, rule.one(call));
    results.push_back(std::move(type));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensors> Compute(const KernelEntry& kernel, const OpCall& call) {
  if (kernel.several != nullptr) return kernel.several(call);
  GRAFT_ASSIGN_OR_RETURN(Tensor result, kernel.one(call));
  return Tensors{std::move(result)};
}

}  // namespace

void AddSemantics(OpDef& op) {
  static const Index<RuleEntry> rules =
      IndexOf({ArithmeticRules(), ControlRules(), IndexingRules(), LayerRules(), LayoutRules()});
  static const Index<KernelEntry> kernels =
      IndexOf({ActivationKernels(), ArithmeticKernels(), ControlKernels(), ConversionKernels(),
               ImageKernels(), IndexingKernels(), LayerKernels(), LayoutKernels(),
               NormalizationKernels(), RecurrentKernels(), ReductionKernels()});
  static const Index<KernelEntry> value_rules = IndexOf({ValueRules()});

  const absl::string_view name = absl::StripPrefix(op.name, "tfl.");
  if (const auto found = rules.find(name); found != rules.end()) {
    op.infer = [rule = found->second](const OpCall& call, Types& results) {
      return Infer(*rule, call, results);
    };
  }
  if (const auto found = kernels.find(name); found != kernels.end()) {
    op.kernel = [kernel = found->second](const OpCall& call) { return Compute(*kernel, call); };
  }
  if (const auto found = value_rules.find(name); found != value_rules.end()) {
    op.infer_values = [rule = found->second](const OpCall& call) {
      return Compute(*rule, call).value_or(Tensors());
    };
  }
}

}  // namespace graft::tflite
