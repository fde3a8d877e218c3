// Whether two modules compute the same, as far as the evaluator can tell from seeded inputs.
//
// Only outputs are compared, so a fault can hide behind one that saturates. `RewriteChecker` in
// patterns/checker.h looks at each rewrite instead.

#ifndef GRAFT_EVAL_COMPARE_H_
#define GRAFT_EVAL_COMPARE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/eval/evaluator.h"
#include "graft/ir/module.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft::eval {

// The same tensor for the same arguments, everywhere. Floats lie within `magnitude` of zero, narrow
// integers span their range, and wide ones are 0 or 1, which suits indices. An unknown dimension
// becomes 1. Fails for a type without values, and for one beyond the default `Limits`.
absl::StatusOr<Tensor> SeededTensor(const Type& type, uint64_t seed, double magnitude = 1);

// The worst disagreement between two tensors, in the real numbers that they stand for.
struct Difference {
  enum class Kind : uint8_t {
    kNone,      // Apart from the sign of zero and the payload of NaN.
    kRounding,  // Floats, with `relative` at most 1e-4; for floats of 16 bits, 2e-2.
    kLarger,
  };

  Kind kind = Kind::kNone;
  // Infinite if shapes or strings differ, or a number stands against an infinity or a NaN.
  double absolute = 0;
  // As a share of the first tensor's largest finite magnitude.
  double relative = 0;
  // In steps of the first tensor's scale; 0 unless it is quantized.
  double steps = 0;
};

Difference Compare(const Tensor& before, const Tensor& after);

// "the same", "off by 2 steps", or "off by 0.0031 (1.2e-05 of the largest value)".
std::string ToString(const Difference& difference);

struct CompareOptions {
  uint64_t seed = 0;
  // State carries over from run to run, as in a streaming model.
  int runs = 3;
  Limits limits = {};
};

struct OutputDifference {
  std::string graph;
  std::string output;
  Difference worst;
};

// Runs the exported graphs of both, in order, and gives an entry per output of `before`.
//
// `after` may have further outputs, more precise input shapes, and other quantization at its
// interface. A dimension that neither module fixes is taken from the input's annotation
// `kStoredShape`, or else is 1. kFailedPrecondition means that `before` itself does not run, and
// kUnimplemented that the evaluator cannot run or feed `after`; any other error blames `after`.
absl::StatusOr<std::vector<OutputDifference>> Compare(const Module& before, const Module& after,
                                                      const CompareOptions& options = {});

}  // namespace graft::eval
#pragma GCC visibility pop

#endif  // GRAFT_EVAL_COMPARE_H_
