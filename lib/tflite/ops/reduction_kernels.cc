// Kernels that reduce, accumulate or order along axes.

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "lib/eval/fixed_point.h"
#include "lib/eval/movement.h"
#include "lib/eval/reduction.h"
#include "lib/tflite/ops/kernels.h"

namespace graft::tflite {
namespace {

using eval::Multiplier;
using eval::Reduction;

// A scalar is its own reduction, whatever the axes.
std::vector<int64_t> AxesOf(const OpCall& call) {
  return call.type(0).rank() == 0 ? std::vector<int64_t>() : IntsOf(call, 1);
}

template <Reduction kReduction>
absl::StatusOr<Tensor> OnStored(const OpCall& call) {
  return eval::Reduce(kReduction, Stored(call, 0), AxesOf(call), call.attr("keep_dims").as_bool());
}

struct QuantizedRows {
  Affine in;
  Affine out;
  int64_t length = 0;
  std::vector<int64_t> steps;

  static absl::StatusOr<QuantizedRows> Of(const OpCall& call) {
    GRAFT_ASSIGN_OR_RETURN(const Affine in, Affine::Of(call.type(0)));
    GRAFT_ASSIGN_OR_RETURN(const Affine out, Affine::Of(ResultType(call)));
    GRAFT_ASSIGN_OR_RETURN(const Tensor rows, eval::ReductionRows(Stored(call, 0), AxesOf(call)));
    if (rows.num_elements() == 0) return Unimplemented("there is nothing to reduce");
    std::vector<int64_t> steps = eval::Ints(rows);
    for (int64_t& x : steps) x -= in.zero;
    return QuantizedRows{in, out, rows.shape()[1], std::move(steps)};
  }

  // `f` takes and gives steps from zero.
  Tensor Reduce(const Type& result, absl::FunctionRef<int64_t(std::span<const int64_t>)> f) const {
    std::vector<int64_t> ints;
    for (size_t start = 0; start < steps.size(); start += length) {
      ints.push_back(out.Element(f(std::span(steps).subspan(start, length))));
    }
    return eval::StoreInts(result, ints);
  }
};

template <Reduction kReduction>
absl::StatusOr<Tensor> SumOrMean(const OpCall& call) {
  if (!IsQuantized(call.type(0))) return OnStored<kReduction>(call);
  GRAFT_ASSIGN_OR_RETURN(const QuantizedRows rows, QuantizedRows::Of(call));
  Multiplier rescale = Multiplier::Of(double{rows.in.scale} / rows.out.scale);
  if constexpr (kReduction == Reduction::kMean) {
    // The division is folded into the mantissa.
    const int log = std::bit_width(static_cast<uint64_t>(rows.length)) - 1;
    const int shift = std::min({log, 32, 31 + rescale.exponent});
    rescale.mantissa = static_cast<int32_t>((int64_t{rescale.mantissa} << shift) / rows.length);
    rescale.exponent -= shift;
  }
  return rows.Reduce(ResultType(call), [&](std::span<const int64_t> row) {
    return rescale.Apply(std::reduce(row.begin(), row.end()));
  });
}

// Every factor takes its share of the rescaling, so that the product stays small.
absl::StatusOr<Tensor> ReduceProduct(const OpCall& call) {
  if (!IsQuantized(call.type(0))) return OnStored<Reduction::kProduct>(call);
  GRAFT_ASSIGN_OR_RETURN(const QuantizedRows rows, QuantizedRows::Of(call));
  const Multiplier rescale = Multiplier::Of(
      rows.in.scale / std::pow(double{rows.out.scale}, 1 / static_cast<double>(rows.length)));
  return rows.Reduce(ResultType(call), [&](std::span<const int64_t> row) {
    int64_t product = row[0];
    for (const int64_t x : row.subspan(1)) product = rescale.ApplyWide(product * x);
    return rescale.ApplyWide(product);
  });
}

template <bool kLargest>
absl::StatusOr<Tensor> ArgExtreme(const OpCall& call) {
  return eval::ArgExtreme(Stored(call, 0), IntsOf(call, 1)[0], kLargest, ResultType(call).dtype());
}

absl::StatusOr<Tensor> Cumsum(const OpCall& call) {
  if (IsQuantized(call.type(0))) return NotCovered(call);
  return eval::CumulativeSum(Stored(call, 0), IntsOf(call, 1)[0], call.attr("exclusive").as_bool(),
                             call.attr("reverse").as_bool());
}

absl::StatusOr<Tensors> TopK(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const auto top, eval::TopK(Stored(call, 0), IntsOf(call, 1)[0]));
  GRAFT_ASSIGN_OR_RETURN(const Tensor positions, eval::Cast(top.second, call.results[1].dtype()));
  return Tensors{top.first, positions};
}

// The distinct elements in order of their first appearance, and where each element is among them.
absl::StatusOr<Tensors> Unique(const OpCall& call) {
  const Tensor x = Stored(call, 0);
  GRAFT_RETURN_IF_ERROR(eval::CheckNumbers(x));
  std::vector<int64_t> keys;
  if (IsFloat(x.dtype())) {
    // Adding zero turns -0 into 0.
    for (const double number : eval::Doubles(x))
      keys.push_back(std::bit_cast<int64_t>(number + 0.0));
  } else {
    keys = eval::Ints(x);
  }
  absl::flat_hash_map<int64_t, int64_t> places;
  std::vector<int64_t> firsts;
  for (int64_t i = 0; i < std::ssize(keys); ++i) {
    const auto [place, is_new] = places.try_emplace(keys[i], std::ssize(firsts));
    if (is_new) firsts.push_back(i);
    keys[i] = place->second;
  }
  GRAFT_ASSIGN_OR_RETURN(const Tensor values, eval::Take(x, 0, firsts));
  return Tensors{values, eval::StoreInts(call.results[1], keys)};
}

constexpr auto kReductionKernels = std::to_array<KernelEntry>({
    {"sum", SumOrMean<Reduction::kSum>},
    {"mean", SumOrMean<Reduction::kMean>},
    {"reduce_prod", ReduceProduct},
    {"reduce_any reduce_max", OnStored<Reduction::kMaximum>},
    {"reduce_all reduce_min", OnStored<Reduction::kMinimum>},
    {"arg_max", ArgExtreme<true>},
    {"arg_min", ArgExtreme<false>},
    {"cumsum", Cumsum},
    {"topk_v2", TopK},
    {"unique", Unique},
});

}  // namespace

std::span<const KernelEntry> ReductionKernels() { return kReductionKernels; }

}  // namespace graft::tflite
