// What shape arithmetic gives when only some dimensions are known. These rules hand the kernel
// stand-ins for what is unknown. An error only means that nothing can be told.

#include <array>
#include <utility>

#include "graft/eval/facts.h"
#include "graft/ir/status.h"
#include "lib/eval/elementwise.h"
#include "lib/eval/numbers.h"
#include "lib/eval/partial.h"
#include "lib/support/strings.h"
#include "lib/tflite/ops/tables.h"

namespace graft::tflite {
namespace {

constexpr int64_t kUnknown = OpCall::kUnknownElement;

absl::Status CannotTell() { return absl::UnknownError(""); }

// Indices must be known.
absl::StatusOr<Tensors> MovesFirst(const OpCall& call) { return eval::MoveMarks(call, 0, 0); }
absl::StatusOr<Tensors> MovesSecond(const OpCall& call) { return eval::MoveMarks(call, 1, 1); }
absl::StatusOr<Tensors> MovesFirstTwo(const OpCall& call) { return eval::MoveMarks(call, 0, 1); }
absl::StatusOr<Tensors> MovesAll(const OpCall& call) {
  return eval::MoveMarks(call, 0, call.num_operands() - 1);
}
absl::StatusOr<Tensors> Selects(const OpCall& call) { return eval::MoveMarks(call, 1, 2); }

// An element is unknown if one that it is computed from is.
absl::StatusOr<Tensor> Elementwise(const OpCall& call) {
  const DType dtype = call.results[0].dtype();
  Tensors marked;
  Tensors harmless;
  for (int i = 0; i < call.num_operands(); ++i) {
    GRAFT_ASSIGN_OR_RETURN(marked.emplace_back(), eval::PartlyKnown(call, i));
    GRAFT_ASSIGN_OR_RETURN(
        harmless.emplace_back(),
        eval::MapInts(marked.back(), dtype, [](int64_t x) { return eval::IsMark(x) ? 1 : x; }));
  }
  GRAFT_ASSIGN_OR_RETURN(Tensors results, eval::RunWith(call, 0, harmless));
  for (const Tensor& operand : marked) {
    GRAFT_ASSIGN_OR_RETURN(results[0],
                           eval::ZipInts(results[0], operand, dtype, [](int64_t result, int64_t x) {
                             return eval::IsMark(x) ? kUnknown : result;
                           }));
  }
  return results[0];
}

absl::StatusOr<Tensor> PartialShapeOf(const OpCall& call) {
  Dims dims = call.type(0).shape().dims();
  for (int64_t& dim : dims) {
    if (dim == kDynamic || dim > eval::RangeOf(call.results[0].dtype()).max) dim = kUnknown;
  }
  return Tensor::FromInts(call.results[0], dims);
}

absl::StatusOr<Tensor> PartialRankOf(const OpCall& call) {
  if (!call.type(0).shape().has_rank()) return CannotTell();
  return Tensor::Scalar<int32_t>(call.type(0).rank());
}

absl::StatusOr<Tensor> PartialZerosLike(const OpCall& call) {
  if (!eval::HoldsSizes(call.results[0])) return CannotTell();
  return Tensor::FromInts(call.results[0], std::array<int64_t, 1>{0});
}

constexpr auto kValueRules = std::to_array<KernelEntry>({
    {"shape", PartialShapeOf},
    {"rank", PartialRankOf},
    {"zeros_like", PartialZerosLike},
    {"broadcast_to cast expand_dims gather gather_nd pad padv2 reshape reverse_v2 slice split_v "
     "squeeze strided_slice tile transpose unpack",
     MovesFirst},
    {"split", MovesSecond},
    {"dynamic_update_slice", MovesFirstTwo},
    {"concatenation pack", MovesAll},
    {"select select_v2", Selects},
    {"abs add add_n div floor_div floor_mod maximum minimum mul neg square sub", Elementwise},
});

}  // namespace

std::span<const KernelEntry> ValueRules() { return kValueRules; }

}  // namespace graft::tflite
