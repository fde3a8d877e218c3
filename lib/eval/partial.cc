#include "lib/eval/partial.h"

#include <cstdint>
#include <span>
#include <vector>

#include "graft/eval/evaluator.h"
#include "graft/ir/status.h"
#include "lib/eval/elementwise.h"

namespace graft::eval {

bool HoldsSizes(const Type& type) {
  const int64_t count = type.shape().num_elements();
  return (type.dtype() == DType::kInt32 || type.dtype() == DType::kInt64) && !type.is_quantized() &&
         count != kDynamic && count <= kMaxFactElements;
}

absl::StatusOr<Tensor> PartlyKnown(const OpCall& call, int index) {
  constexpr int64_t kUnknown = OpCall::kUnknownElement;
  const Type& type = call.type(index);
  if (!HoldsSizes(type)) return absl::UnknownError("");
  if (const Tensor* known = call.value(index)) {
    // A number that looks like a mark must not pass for a size.
    return MapInts(*known, type.dtype(), [](int64_t x) { return IsMark(x) ? kUnknown : x; });
  }
  const Tensor* partial = call.operands[index].partial_value;
  return partial != nullptr ? *partial : Tensor::FromInts(type, std::span(&kUnknown, 1));
}

absl::StatusOr<std::vector<Tensor>> RunWith(OpCall call, int first,
                                            const std::vector<Tensor>& values) {
  std::vector<OpCall::Operand> operands(call.operands.begin(), call.operands.end());
  for (const Tensor& value : values) operands[first++] = {.type = &value.type(), .value = &value};
  call.operands = operands;
  return Runtime().Run(call);
}

absl::StatusOr<std::vector<Tensor>> MoveMarks(const OpCall& call, int first, int last) {
  if (call.results.empty() || !HoldsSizes(call.results[0])) return absl::UnknownError("");
  std::vector<Tensor> values;
  for (int i = first; i <= last; ++i) {
    GRAFT_ASSIGN_OR_RETURN(values.emplace_back(), PartlyKnown(call, i));
  }
  return RunWith(call, first, values);
}

}  // namespace graft::eval
