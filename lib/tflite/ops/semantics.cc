#include "lib/tflite/ops/semantics.h"

#include <algorithm>
#include <array>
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

double Count(const Type& type) { return static_cast<double>(type.shape().num_elements()); }

// Each weight meets each position of the result, or of the input if the operator is transposed.
template <bool kTransposed>
double WorkOfWeights(const OpCall& call) {
  const Type& image = kTransposed ? call.type(2) : call.results[0];
  return Count(call.type(1)) * Count(image) /
         static_cast<double>(std::max<int64_t>(image.shape()[-1], 1));
}

double WorkOfMatMul(const OpCall& call) {
  const int64_t depth = call.type(0).shape()[call.attr("adj_x").as_bool() ? -2 : -1];
  return Count(call.results[0]) * static_cast<double>(depth);
}

double WorkOfWindows(const OpCall& call) {
  const double window =
      std::max(call.attr("filter_height").as_float() * call.attr("filter_width").as_float(),
               2 * call.attr("radius").as_float());
  return Count(call.results[0]) * std::min(window, Count(call.type(0)));
}

struct WorkEntry {
  std::string_view names;
  double (*work)(const OpCall& call);
};
constexpr std::array<WorkEntry, 4> kWork = {{
    {"conv_2d conv_3d depthwise_conv_2d fully_connected", WorkOfWeights<false>},
    {"conv_3d_transpose transpose_conv", WorkOfWeights<true>},
    {"batch_matmul", WorkOfMatMul},
    {"average_pool_2d l2_pool_2d local_response_normalization max_pool_2d", WorkOfWindows},
}};

}  // namespace

void AddSemantics(OpDef& op) {
  static const Index<RuleEntry> rules =
      IndexOf({ArithmeticRules(), ControlRules(), IndexingRules(), LayerRules(), LayoutRules()});
  static const Index<KernelEntry> kernels =
      IndexOf({ActivationKernels(), ArithmeticKernels(), ControlKernels(), ConversionKernels(),
               ImageKernels(), IndexingKernels(), LayerKernels(), LayoutKernels(),
               NormalizationKernels(), RecurrentKernels(), ReductionKernels()});
  static const Index<KernelEntry> value_rules = IndexOf({ValueRules()});
  static const Index<WorkEntry> works = IndexOf({std::span<const WorkEntry>(kWork)});

  const absl::string_view name = absl::StripPrefix(op.name, "tfl.");
  if (const auto found = rules.find(name); found != rules.end()) {
    op.infer = [rule = found->second](const OpCall& call, Types& results) {
      return Infer(*rule, call, results);
    };
  }
  if (const auto found = kernels.find(name); found != kernels.end()) {
    op.kernel = [kernel = found->second](const OpCall& call) { return Compute(*kernel, call); };
  }
  if (const auto found = works.find(name); found != works.end()) op.work = found->second->work;
  if (const auto found = value_rules.find(name); found != value_rules.end()) {
    op.infer_values = [rule = found->second](const OpCall& call) {
      return Compute(*rule, call).value_or(Tensors());
    };
  }
}

}  // namespace graft::tflite
