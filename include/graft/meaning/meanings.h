// The meanings that the built-in rules are written on. docs/meanings.md is the manual.
//
// Numbers are the real ones that elements stand for. An operator that only moves data reads as its
// meaning only if it keeps element type and quantization. A new result takes its quantization from
// its operand, or else from the value that it replaces. `like` is the node that the struct was read
// from: what is built keeps all else of it.

#ifndef GRAFT_MEANING_MEANINGS_H_
#define GRAFT_MEANING_MEANINGS_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "graft/ir/node.h"
#include "graft/meaning/permutation.h"
#include "graft/rewrite/meaning.h"

#pragma GCC visibility push(default)
namespace graft {

struct Bounds {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  bool is_open() const { return *this == Bounds(); }
  // Clamping to these bounds, and then to `next`.
  Bounds Then(const Bounds& next) const {
    return {std::clamp(low, next.low, next.high), std::clamp(high, next.low, next.high)};
  }
  friend bool operator==(const Bounds&, const Bounds&) = default;
};

// What is added at the two ends of an axis. Never negative.
struct Margin {
  int64_t before = 0;
  int64_t after = 0;
  friend bool operator==(const Margin&, const Margin&) = default;
};
using Margins = absl::InlinedVector<Margin, 4>;

// `size` positions along an axis, forward and at least one. An unknown size can only be taken
// whole.
struct Range {
  int64_t begin = 0;
  int64_t size = kDynamic;
  int64_t step = 1;
  bool dropped = false;  // The axis is missing from the result.

  bool covers(int64_t extent) const { return begin == 0 && size == extent; }
};
using Ranges = absl::InlinedVector<Range, 4>;

// Moving data.

struct Transpose {
  static constexpr std::string_view kName = "Transpose";
  Value input;
  Permutation permutation;
};

// A dialect need build only shapes that the number of elements settles.
struct Reshape {
  static constexpr std::string_view kName = "Reshape";
  Value input;
  Shape shape;
};

struct Slice {
  static constexpr std::string_view kName = "Slice";
  Value input;
  Ranges ranges;  // For each axis.
  Node like = {};
};

// Picks by constant indices, all in range, into `depth` axes from `axis` on.
struct Gather {
  static constexpr std::string_view kName = "Gather";
  Value input;
  int64_t axis = 0;
  Dims indices;       // `depth` in a row for each pick.
  Shape arrangement;  // Of the picks. It takes the place of those axes.
  int64_t depth = 1;
};

// Repeats the whole along each axis. Further leading entries add axes.
struct Tile {
  static constexpr std::string_view kName = "Tile";
  Value input;
  Dims repeats;
};

struct Pad {
  static constexpr std::string_view kName = "Pad";
  Value input;
  Margins margins;  // For each axis.
  double fill = 0;
};

struct Concat {
  static constexpr std::string_view kName = "Concat";
  Values inputs;
  int64_t axis = 0;
  bool stacks = false;  // The axis is a new one.
};

// The results are the consecutive parts.
struct Split {
  static constexpr std::string_view kName = "Split";
  Value input;
  int64_t axis = 0;
  bool unstacks = false;  // Each part is one position, and lacks the axis.
};

// Computing.

// As in C++, between types without quantization.
struct Cast {
  static constexpr std::string_view kName = "Cast";
  Value input;
  DType dtype = DType::kUnknown;
};

// Operands broadcast as in NumPy.
struct Arithmetic {
  static constexpr std::string_view kName = "Arithmetic";
  // clang-format off
  enum Kind : uint8_t {
    kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum, kPower, kSquaredDifference, kAnd, kOr,
    kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual, kPrelu, kSelect,
    kNegate, kNot, kAbs, kSquare, kSqrt, kRsqrt, kExp, kLog, kTanh, kLogistic, kLeakyRelu,
    kHardSwish, kTanhGelu,
    // Along the last axis. The norm is at least 1e-6.
    kSoftmax, kLogSoftmax, kL2Normalization,
    // Along the last axis too, of an input, a scale and perhaps a bias.
    kLayerNormalization,
    kErf, kGelu,
  };
  // clang-format on
  Kind kind = kAdd;
  Values operands;
  // Of the negative part for kLeakyRelu, and of the operand for kSoftmax. For kLayerNormalization,
  // what is added to the variance.
  double factor = 1;
};

// The result has the type of the input.
struct Clamp {
  static constexpr std::string_view kName = "Clamp";
  Value input;
  Bounds bounds;
};

// input * scale + shift, for an operator that is no plain arithmetic, such as a batch norm. The
// constants have the input's float type, and do not enlarge it.
struct Affine {
  static constexpr std::string_view kName = "Affine";
  Value input;
  Tensor scale;
  Tensor shift;

  bool scales() const { return scale.splat() != 1; }
  bool shifts() const { return shift.splat() != 0; }
};

struct Reduce {
  static constexpr std::string_view kName = "Reduce";
  enum Kind : uint8_t { kSum, kMean, kProduct, kMaximum, kMinimum, kAny, kAll, kArgMax };
  Kind kind = kSum;
  Value input;
  Dims axes;  // From the front, ascending, and each once.
  bool keeps_dims = false;
};

// A convolution or a dense layer: each output channel is a weighted sum over input channels.
struct Linear {
  static constexpr std::string_view kName = "Linear";
  Value input;
  Value weights;  // Dense, of a known shape, and not empty.
  Value bias;     // May be absent.
  Node like;
  // The channel axes of the input and the result, counted from the end.
  int input_axis = -1;
  int output_axis = -1;
  // The axes of the weights that count output and input channels, from the front.
  int weights_output_axis = 0;
  int weights_input_axis = 1;
  // Of the input, or 0 if a weight meets several of its channels.
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t groups = 1;
  // One axis of the weights runs over all groups, the other over one. Usually the outputs' does.
  bool inputs_span_groups = false;
  // Whether a window may reach beyond the input.
  bool pads = false;
  // If not, building it with a bias takes a second operator.
  bool takes_bias = false;

  // Calls `visit(index, input, output)` for each weight, with its flat index and its channels.
  void ForEachWeight(auto visit) const;
};

// The last two axes are matrices, and the others broadcast.
struct MatMul {
  static constexpr std::string_view kName = "MatMul";
  Value a;
  Value b;
  bool transposes_a = false;
  bool transposes_b = false;
};

// An operator that combines the windows of its padded input.
struct Windowed {
  static constexpr std::string_view kName = "Windowed";
  // A sum is weighted, and a mean counts the padding. Every window of a maximum reaches the input.
  enum Kind : uint8_t { kSum, kMaximum, kMean };
  Kind kind = kSum;
  Value input;
  Node like;
  Margins padding;    // For each axis.
  double fill = 0;    // What a sum or a mean pads with.
  Bounds clamp = {};  // Of the result. It comes with `like`, as the slides do.
  // The axes along which the window moves, with its extent and its step. Empty if they are unknown.
  struct Slide {
    int64_t axis = 0;
    int64_t reach = 1;
    int64_t stride = 1;
  };
  absl::InlinedVector<Slide, 2> slides = {};
};

// An operator that works in any order of axes. Elementwise ones, and those with the meanings
// Concat, Pad or Reduce, need not say so.
struct AnyLayout {
  static constexpr std::string_view kName = "AnyLayout";
  Values inputs;  // The operands that hold data.
  Node like;
  int rank = 0;
  Dims dropped = {};    // The axes that the results lack.
  bool rounds = false;  // Whether floats may round differently in another layout.
  // For building: what the inputs have been transposed by, as the results then are.
  Permutation permutation = {};
};

// `M`, and a clamp in the same operator. With bounds that are not open, a node does not read as
// `M`.
template <typename M>
struct Clamped : M {
  Bounds clamp = {};
};

template <typename M>
std::optional<Clamped<M>> AsClamped(Node node) {
  if (MayMean<Clamped<M>>(node)) return As<Clamped<M>>(node);
  const std::optional<M> plain = As<M>(node);
  return plain ? std::optional(Clamped<M>{*plain}) : std::nullopt;
}

template <typename M>
Value Build(Edit& edit, const Clamped<M>& wanted) {
  return wanted.clamp.is_open() ? internal::BuildAs<M>(edit, wanted)
                                : internal::BuildAs(edit, wanted);
}

void Linear::ForEachWeight(auto visit) const {
  struct Counter {
    int64_t size, stride = 1, position = 0, taken = 0;
    void Step() {
      if (++taken < stride) return;
      taken = 0;
      if (++position == size) position = 0;
    }
  };
  const Shape& shape = weights.shape();
  const auto counter = [&](int axis) {
    Counter along = {shape[axis]};
    while (++axis < shape.rank()) along.stride *= shape[axis];
    return along;
  };
  Counter in = counter(weights_input_axis), out = counter(weights_output_axis);
  const int64_t per_group = (inputs_span_groups ? in : out).size / groups;
  for (int64_t i = 0, count = shape.num_elements(); i < count; ++i, in.Step(), out.Step()) {
    if (groups == 1) {
      visit(i, in.position, out.position);
    } else if (inputs_span_groups) {
      visit(i, in.position, (in.position / per_group * out.size) + out.position);
    } else {
      visit(i, (out.position / per_group * in.size) + in.position, out.position);
    }
  }
}

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_MEANING_MEANINGS_H_
