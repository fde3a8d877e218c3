// What both the kernels and the meanings read from a call, whichever opset it is of.

#ifndef GRAFT_LIB_ONNX_OPS_READINGS_H_
#define GRAFT_LIB_ONNX_OPS_READINGS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/op.h"
#include "graft/meaning/meanings.h"
#include "lib/eval/convolution.h"

namespace graft::onnx {

// Nothing if it is not known. One that is left out is the most that a float can be.
std::optional<double> ClipBound(const OpCall& call, bool is_low);

// The first axis that a Softmax or a LogSoftmax works on. Before opset 13, all later ones join it.
int64_t SoftmaxAxis(const OpCall& call);

absl::StatusOr<Dims> PermutationOf(const OpCall& call);

// From the front and ascending. Nothing if they are not known.
absl::StatusOr<std::optional<Dims>> ReducedAxes(const OpCall& call);

// The bounds of a Slice along one axis, as they are written. Each may be a mark.
struct Cut {
  int64_t axis = 0;
  int64_t start = 0;
  int64_t end = 0;
  int64_t step = 1;
};
// Nothing if the rank or the axes are not known.
absl::StatusOr<std::optional<std::vector<Cut>>> CutsOf(const OpCall& call);
// Whether it takes all of an axis of this size, in order.
bool IsWhole(const Cut& cut, int64_t size);

// Before and after each axis, and perhaps negative or marks. Nothing if that is not known.
absl::StatusOr<std::optional<Margins>> PadsOf(const OpCall& call);

// How a convolution or a pool moves along one axis. Unknown amounts are kDynamic.
struct Slide : eval::WindowAxis {
  int64_t padding_after = 0;

  int64_t reach() const { return ((size - 1) * dilation) + 1; }
};
absl::StatusOr<std::vector<Slide>> SlidesOf(const OpCall& call);

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_OPS_READINGS_H_
