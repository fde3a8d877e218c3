// Convolutions and pools. The kernels of lib/eval take the channels last.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "graft/ir/status.h"
#include "graft/meaning/guards.h"
#include "lib/eval/convolution.h"
#include "lib/eval/movement.h"
#include "lib/eval/numbers.h"
#include "lib/onnx/ops/operands.h"
#include "lib/onnx/ops/quantizers.h"
#include "lib/onnx/ops/readings.h"
#include "lib/onnx/ops/table.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

bool IsTransposed(const OpCall& call) { return call.op->name == "onnx.ConvTranspose"; }
bool IsPool(const OpCall& call) { return call.num_operands() == 1; }

// A list with `count` entries, each `least` unless the attribute is given.
absl::StatusOr<Dims> PerAxis(const OpCall& call, const char* name, size_t count, int64_t least) {
  const std::span<const int64_t> given = call.attr(name).as_ints();
  if (given.empty()) return Dims(count, least);
  const auto is_wrong = [&](int64_t amount) { return amount < least || amount > (1 << 20); };
  if (given.size() != count || std::ranges::any_of(given, is_wrong))
    return Invalid("its ", name, " do not fit");
  return Dims(given.begin(), given.end());
}

void ShareOut(int64_t total, bool more_after, Slide& slide) {
  slide.padding = more_after ? total / 2 : total - (total / 2);
  slide.padding_after = total - slide.padding;
}

absl::Status SlideOver(const OpCall& call, int64_t size, Slide& slide) {
  const std::string_view mode = call.attr("auto_pad").as_string();
  const bool is_same = mode.starts_with("SAME");
  if (is_same && (size >= 0 || slide.stride == 1)) {
    const Margin margin = kit::SamePadding(std::max<int64_t>(size, 1), slide.reach(), slide.stride);
    ShareOut(margin.before + margin.after, mode == "SAME_UPPER", slide);
  } else if (is_same) {
    slide.padding = slide.padding_after = kDynamic;
  }
  const int64_t growth = slide.padding + slide.padding_after - slide.reach();
  if (size < 0) {
    slide.output = slide.stride == 1 && growth == -1 ? size : kDynamic;
    return absl::OkStatus();
  }
  if (size + growth < 0) return Invalid("its window is larger than its input");
  slide.output = ((size + growth) / slide.stride) + 1;
  // A last window that passes the padding counts if it starts within the input.
  const bool has_more = call.attr("ceil_mode").as_bool() && (size + growth) % slide.stride != 0;
  if (has_more && mode == "NOTSET") ++slide.output;
  if (call.attr("ceil_mode").as_bool() && (slide.output - 1) * slide.stride >= size + slide.padding)
    --slide.output;
  // Here ONNX Runtime departs from the specification.
  if (IsPool(call) && ((has_more && mode == "VALID") || (is_same && slide.dilation > 1)))
    slide.output = kDynamic;
  return absl::OkStatus();
}

absl::Status SpreadOver(const OpCall& call, int64_t size, int64_t extra, int64_t wanted,
                        Slide& slide) {
  const std::string_view mode = call.attr("auto_pad").as_string();
  if (size < 0) return slide.output = wanted > 0 ? wanted : kDynamic, absl::OkStatus();
  const int64_t full = (slide.stride * (size - 1)) + extra + slide.reach();
  if (wanted == 0 && mode.starts_with("SAME")) wanted = size * slide.stride;
  if (wanted > 0) ShareOut(std::max<int64_t>(full - wanted, 0), mode == "SAME_UPPER", slide);
  slide.output = wanted > 0 ? wanted : full - slide.padding - slide.padding_after;
  if (wanted > full && mode != "NOTSET") slide.output = kDynamic;  // Runtimes differ.
  return slide.output >= kDynamic && size > 0 ? absl::OkStatus()
                                              : Invalid("it crops more than there is");
}

absl::StatusOr<Shape> WindowedShape(const OpCall& call, int64_t channels) {
  GRAFT_ASSIGN_OR_RETURN(const std::vector<Slide> slides, SlidesOf(call));
  if (slides.empty()) return AnySizes(ShapeOf(call).rank());
  Dims dims = {ShapeOf(call)[0], channels};
  for (const Slide& slide : slides) dims.push_back(slide.output);
  return Shape(dims);
}

absl::StatusOr<Type> InferConvolution(const OpCall& call) {
  const Shape& weights = ShapeOf(call, 1);
  const int64_t groups = call.attr("group").as_int();
  if (groups < 1 || groups > (1 << 20)) return Invalid("it cannot have ", groups, " groups");
  const int64_t spread = weights[1] >= 0 ? weights[1] * groups : kDynamic;
  if (weights[0] >= 0 && weights[0] % groups != 0)
    return Invalid("its weights do not fit its groups");
  GRAFT_RETURN_IF_ERROR(Meet(ShapeOf(call)[1], IsTransposed(call) ? weights[0] : spread).status());
  GRAFT_ASSIGN_OR_RETURN(Shape shape,
                         WindowedShape(call, IsTransposed(call) ? spread : weights[0]));
  if (call.op->name == "onnx.ConvInteger") return Type(DType::kInt32, std::move(shape));
  GRAFT_ASSIGN_OR_RETURN(const Type elements, CommonElements(call, 0, call.num_operands()));
  return elements.WithShape(std::move(shape));
}

absl::StatusOr<Types> InferPool(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, WindowedShape(call, ShapeOf(call)[1]));
  return FirstOf({Shaped(call, shape), Type(DType::kInt64, shape)}, call);
}

// Moves axis `from` so that it ends up at `to`.
absl::StatusOr<Tensor> MoveAxis(const Tensor& x, int from, int to) {
  Dims axes = Permutation::Identity(x.shape().rank()).axes();
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, from);
  return eval::Transpose(x, axes);
}

absl::StatusOr<std::vector<eval::WindowAxis>> WindowOf(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const std::vector<Slide> slides, SlidesOf(call));
  if (slides.empty() || !call.results[0].shape().is_static())
    return Unimplemented("runtimes differ on its size");
  return std::vector<eval::WindowAxis>(slides.begin(), slides.end());
}

absl::StatusOr<Tensor> Spread(const Tensor& image, const Tensor& weights, eval::Window window,
                              int64_t groups) {
  const int64_t each = weights.shape()[0] / groups;
  Tensors parts;
  for (int64_t first = 0; first < groups * each; first += each) {
    GRAFT_ASSIGN_OR_RETURN(const Tensor x, eval::Slice(image, -1, first, first + each));
    GRAFT_ASSIGN_OR_RETURN(Tensor filter, eval::Slice(weights, 0, first, first + each));
    GRAFT_ASSIGN_OR_RETURN(filter, MoveAxis(filter, 0, filter.shape().rank() - 1));
    GRAFT_ASSIGN_OR_RETURN(parts.emplace_back(),
                           eval::ConvolveTransposed(x, filter, window, x.dtype()));
  }
  return eval::Concatenate(parts, -1);
}

absl::StatusOr<Tensor> RunConvolution(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const std::vector<eval::WindowAxis> window, WindowOf(call));
  const bool is_integer = call.op->name == "onnx.ConvInteger";
  const int last = ShapeOf(call).rank() - 1;
  const int64_t groups = call.attr("group").as_int();
  GRAFT_ASSIGN_OR_RETURN(Tensor x, is_integer ? LessZeroPoint(call, 0, 2, 0) : In(call));
  GRAFT_ASSIGN_OR_RETURN(Tensor weights, is_integer ? LessZeroPoint(call, 1, 3, 0) : In(call, 1));
  GRAFT_ASSIGN_OR_RETURN(x, MoveAxis(x, 1, last));
  if (IsTransposed(call)) {
    GRAFT_ASSIGN_OR_RETURN(x, Spread(x, weights, window, groups));
  } else {
    GRAFT_ASSIGN_OR_RETURN(weights, MoveAxis(weights, 1, last));
    GRAFT_ASSIGN_OR_RETURN(x, eval::Convolve(x, weights, window, groups, x.dtype()));
  }
  if (!is_integer && call.has_operand(2)) {
    if (ShapeOf(call, 2) != Shape{x.shape()[-1]}) return Invalid("its bias does not fit");
    GRAFT_ASSIGN_OR_RETURN(x, eval::Add(x, In(call, 2)));
  }
  return MoveAxis(x, last, 1);
}

absl::StatusOr<Tensor> RunPool(const OpCall& call) {
  if (call.results.size() > 1) return Unimplemented("the positions of the maxima are not covered");
  GRAFT_ASSIGN_OR_RETURN(std::vector<eval::WindowAxis> window, WindowOf(call));
  const int last = ShapeOf(call).rank() - 1;
  GRAFT_ASSIGN_OR_RETURN(Tensor x, MoveAxis(In(call), 1, last));
  if (call.attr("count_include_pad").as_bool()) {
    GRAFT_ASSIGN_OR_RETURN(const std::vector<Slide> slides, SlidesOf(call));
    std::vector<eval::Padding> padding(last + 1);
    for (size_t i = 0; i < slides.size(); ++i) {
      if (std::max(slides[i].padding, slides[i].padding_after) > 64)
        return Unimplemented("so much padding is not covered");
      padding[i + 1] = {std::exchange(window[i].padding, 0), slides[i].padding_after};
    }
    GRAFT_ASSIGN_OR_RETURN(x, eval::Pad(x, padding, Tensor::FromInts({x.dtype(), {}}, Dims{0})));
  }
  GRAFT_ASSIGN_OR_RETURN(x, eval::Pool(call.op->name == "onnx.MaxPool" ? eval::Pooling::kMaximum
                                                                       : eval::Pooling::kAverage,
                                       x, window));
  return MoveAxis(x, last, 1);
}

double WorkOfWindows(const OpCall& call) {
  const Shape& weights = ShapeOf(call, 1);
  const int64_t taps = IsPool(call) ? Shape(call.attr("kernel_shape").as_ints()).num_elements()
                                    : eval::Product(weights, 1, weights.rank());
  const Shape& places = IsTransposed(call) ? ShapeOf(call) : call.results[0].shape();
  return static_cast<double>(places.num_elements()) * static_cast<double>(taps);
}

}  // namespace

absl::StatusOr<std::vector<Slide>> SlidesOf(const OpCall& call) {
  const Shape &shape = ShapeOf(call), &weights = ShapeOf(call, 1);
  const std::span<const int64_t> stated = call.attr("kernel_shape").as_ints();
  const Shape window = weights.rank() > 2 && (stated.empty() || weights.is_static())
                           ? Shape(std::span(weights.dims()).subspan(2))
                           : Shape(stated);
  const size_t count = window.rank();
  if (count == 0 || !window.is_static()) return std::vector<Slide>();
  const auto fits = [&](const Shape& each) {
    return !each.has_rank() || each.rank() == window.rank() + 2;
  };
  const auto is_wrong = [](int64_t size) { return size < 1 || size > (1 << 24); };
  if (!fits(shape) || !fits(weights) || std::ranges::any_of(window.dims(), is_wrong))
    return Invalid("its window does not fit its input");
  GRAFT_ASSIGN_OR_RETURN(const Dims strides, PerAxis(call, "strides", count, 1));
  GRAFT_ASSIGN_OR_RETURN(const Dims dilations, PerAxis(call, "dilations", count, 1));
  GRAFT_ASSIGN_OR_RETURN(Dims pads, PerAxis(call, "pads", 2 * count, 0));
  GRAFT_ASSIGN_OR_RETURN(const Dims extras, PerAxis(call, "output_padding", count, 0));
  GRAFT_ASSIGN_OR_RETURN(const Dims wanted, PerAxis(call, "output_shape", count, 0));
  if (call.attr("auto_pad").as_string() != "NOTSET" && !call.attr("auto_pad").as_string().empty())
    pads.assign(2 * count, 0);
  std::vector<Slide> slides(count);
  for (size_t i = 0; i < count; ++i) {
    slides[i] = {{window.dims()[i], strides[i], dilations[i], pads[i]}, pads[i + count]};
    const int64_t size = shape[static_cast<int64_t>(i) + 2];
    GRAFT_RETURN_IF_ERROR(IsTransposed(call)
                              ? SpreadOver(call, size, extras[i], wanted[i], slides[i])
                              : SlideOver(call, size, slides[i]));
  }
  return slides;
}

void AddWindows(OpTable& table) {
  const Attrs layer = {{"auto_pad", "NOTSET"}, {"group", 1}},
              pool = {{"auto_pad", "NOTSET"}, {"ceil_mode", 0}};
  const auto add = [&](Op op) { op.work = WorkOfWindows, table.Add(std::move(op)); };
  add({"Conv ConvTranspose", {2, 3}, Trait::kNone, InferConvolution, RunConvolution, layer});
  add({"ConvInteger", {2, 4}, Trait::kNone, InferConvolution, RunConvolution, layer});
  // ONNX Runtime leaves this in the models that it saves. Rules need the types behind it.
  add({"com.microsoft.FusedConv", {2, 4}, Trait::kNone, InferConvolution, {}, layer});
  add({"MaxPool", {1, 1}, Trait::kNone, InferPool, RunPool, pool});
  add({"AveragePool",
       {1, 1},
       Trait::kNone,
       InferPool,
       RunPool,
       pool.With({{"count_include_pad", 0}})});
}

}  // namespace graft::onnx
