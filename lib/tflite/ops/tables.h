// Each file of this folder lists its operators in a table. Names lack the "tfl." prefix.

#ifndef GRAFT_LIB_TFLITE_OPS_TABLES_H_
#define GRAFT_LIB_TFLITE_OPS_TABLES_H_

#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/op.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"

namespace graft::tflite {

using Tensors = std::vector<Tensor>;

// A function for the operators in `names`, which spaces separate. It gives one result or a list.
template <typename Result, typename List>
struct Entry {
  using One = absl::StatusOr<Result> (*)(const OpCall&);
  using Several = absl::StatusOr<List> (*)(const OpCall&);

  constexpr Entry(std::string_view names, One one) : names(names), one(one) {}
  constexpr Entry(std::string_view names, Several several) : names(names), several(several) {}

  std::string_view names;
  One one = nullptr;
  Several several = nullptr;
};

// A type rule may rely on the operator's arity.
using RuleEntry = Entry<Type, Types>;
std::span<const RuleEntry> ArithmeticRules();
std::span<const RuleEntry> ControlRules();
std::span<const RuleEntry> IndexingRules();
std::span<const RuleEntry> LayerRules();
std::span<const RuleEntry> LayoutRules();

// A kernel may rely on all that its type rule checks, and on the shapes that the rule gives. Its
// results get their quantization from the evaluator.
using KernelEntry = Entry<Tensor, Tensors>;
std::span<const KernelEntry> ActivationKernels();
std::span<const KernelEntry> ArithmeticKernels();
std::span<const KernelEntry> ControlKernels();
std::span<const KernelEntry> ConversionKernels();
std::span<const KernelEntry> ImageKernels();
std::span<const KernelEntry> IndexingKernels();
std::span<const KernelEntry> LayerKernels();
std::span<const KernelEntry> LayoutKernels();
std::span<const KernelEntry> NormalizationKernels();
std::span<const KernelEntry> RecurrentKernels();
std::span<const KernelEntry> ReductionKernels();

std::span<const KernelEntry> ValueRules();

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_OPS_TABLES_H_
