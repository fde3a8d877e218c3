// Convolutions and matrix products, and their quantized forms.
//
// A quantized form takes the zero points of data and weight as operands 2 and 3. It subtracts them,
// and leaves the scales to a later requantization.

#include <algorithm>
#include <limits>
#include <utility>

#include "graft/eval/tensors.h"
#include "lib/eval/convolution.h"
#include "lib/eval/elementwise.h"
#include "lib/relay/op_tools.h"
#include "lib/relay/window.h"

namespace graft::relay {
namespace {

constexpr int kQuantizedOperands = 6;

// Operand `index`, or `x` that was made from it, less its zero point along `axis`.
TensorOr Centered(const OpCall& call, int index, const Tensor& x, int64_t axis) {
  if (call.num_operands() != kQuantizedOperands) return x;
  GRAFT_ASSIGN_OR_RETURN(const Tensor zero,
                         AlongAxis(Operand(call, index + 2), axis, x.type().rank()));
  GRAFT_ASSIGN_OR_RETURN(const Tensor wide, eval::Cast(x, zero.dtype()));
  return eval::Binary(eval::BinaryOp::kSubtract, wide, zero);
}

absl::StatusOr<DType> ProductDType(const OpCall& call) {
  return DTypeAttr(call, "out_dtype", call.type(0).dtype());
}

struct Convolution {
  int rank;
  bool transposed = false;

  // The same weights as [outputs, spatial..., inputs], whatever groups do to those counts.
  std::string FilterLayout() const { return Cat("O", ImageLayout::SpatialAxes(rank), "I"); }

  struct Geometry {
    Window window;
    int64_t batch = 0;
    int64_t channels = 0;
    // The weight's O axis counts the input's channels, and its I axis the outputs of each.
    bool is_depthwise = false;
  };

  absl::StatusOr<Geometry> GeometryOf(const OpCall& call) const {
    GRAFT_ASSIGN_OR_RETURN(const Dims image,
                           ImageLayout(call, "data_layout", rank).In(call.type(0).shape()));
    GRAFT_ASSIGN_OR_RETURN(
        const Dims filter,
        Relayout(call.type(1).shape(), call.attr("kernel_layout").as_string(), FilterLayout()));
    const int64_t groups = call.attr("groups").as_int();
    if (groups < 1) return Invalid("groups must be positive");
    Geometry geometry = {.batch = image[0], .channels = filter[0]};
    geometry.is_depthwise =
        !transposed && groups > 1 && groups == image.back() && groups == filter[0];
    int64_t inputs = DimProduct(filter.back(), groups);
    if (transposed || geometry.is_depthwise) {
      geometry.channels = DimProduct(filter[0], transposed ? groups : filter.back());
      inputs = transposed ? filter.back() : groups;
    }
    bool fits = MayEqual(inputs, image.back());
    if (const Attr& channels = call.attr("channels"); !channels.is_none()) {
      fits = fits && channels.as_int() >= 0 && MayEqual(geometry.channels, channels.as_int());
      geometry.channels = channels.as_int();
    }
    Ints sizes(filter.begin() + 1, filter.end() - 1);
    if (!call.attr("kernel_size").is_none()) {
      GRAFT_ASSIGN_OR_RETURN(const Ints stated, PerAxis(call, "kernel_size", rank, 1));
      fits = fits && std::ranges::equal(sizes, stated, MayEqual);
      sizes = stated;
    }
    if (!fits) {
      return Invalid("the weight ", ToString(call.type(1).shape()), " does not fit the data ",
                     ToString(call.type(0).shape()), " and the attributes");
    }
    GRAFT_ASSIGN_OR_RETURN(geometry.window, Window::Of(call, image, sizes, transposed));
    return geometry;
  }

  TypeOr Infer(const OpCall& call) const {
    GRAFT_ASSIGN_OR_RETURN(const Geometry geometry, GeometryOf(call));
    GRAFT_ASSIGN_OR_RETURN(const DType dtype, ProductDType(call));
    return ImageLayout(call, "data_layout", rank)
        .Out(dtype, geometry.window.Result(geometry.batch, geometry.channels));
  }

  TensorOr Filter(const OpCall& call, const Geometry& geometry) const {
    const std::string_view layout = call.attr("kernel_layout").as_string();
    if (!geometry.is_depthwise) {
      GRAFT_ASSIGN_OR_RETURN(const Tensor filter,
                             Relayout(Operand(call, 1), layout, FilterLayout()));
      return Centered(call, 1, filter, 0);
    }
    GRAFT_ASSIGN_OR_RETURN(
        Tensor filter, Relayout(Operand(call, 1), layout, ImageLayout::SpatialAxes(rank) + "OI"));
    Dims dims(filter.shape().dims().begin(), filter.shape().dims().end() - 1);
    dims.back() = geometry.channels;
    GRAFT_ASSIGN_OR_RETURN(filter, eval::Reshape(filter, dims));
    return Centered(call, 1, filter, -1);
  }

  static TensorOr TransposedInGroups(const Tensor& x, const Tensor& filter, const Window& window,
                                     int64_t groups, DType dtype) {
    if (x.shape()[-1] % groups != 0) return Invalid("the groups do not divide the channels");
    const int64_t size = x.shape()[-1] / groups;
    std::vector<Tensor> parts;
    for (int64_t first = 0; first < x.shape()[-1]; first += size) {
      GRAFT_ASSIGN_OR_RETURN(const Tensor inputs, eval::Slice(x, -1, first, first + size));
      GRAFT_ASSIGN_OR_RETURN(const Tensor weights, eval::Slice(filter, -1, first, first + size));
      GRAFT_ASSIGN_OR_RETURN(Tensor part,
                             eval::ConvolveTransposed(inputs, weights, window.axes, dtype));
      parts.push_back(std::move(part));
    }
    return eval::Concatenate(parts, -1);
  }

  TensorOr Run(const OpCall& call) const {
    const ImageLayout layout(call, "data_layout", rank);
    GRAFT_ASSIGN_OR_RETURN(const Geometry geometry, GeometryOf(call));
    GRAFT_ASSIGN_OR_RETURN(Tensor x, layout.In(Operand(call, 0)));
    GRAFT_ASSIGN_OR_RETURN(x, Centered(call, 0, x, -1));
    GRAFT_ASSIGN_OR_RETURN(const Tensor filter, Filter(call, geometry));
    const int64_t groups = call.attr("groups").as_int();
    const DType dtype = call.results[0].dtype();
    const Window& window = geometry.window;
    GRAFT_ASSIGN_OR_RETURN(const Tensor result,
                           transposed ? TransposedInGroups(x, filter, window, groups, dtype)
                           : geometry.is_depthwise
                               ? eval::ConvolveDepthwise(x, filter, window.axes, dtype)
                               : eval::Convolve(x, filter, window.axes, groups, dtype));
    return layout.Out(result);
  }

  SimpleOp Define(const char* name, int operands) const {
    const std::string spatial = ImageLayout::SpatialAxes(rank);
    Attrs defaults = {{"strides", Ints(rank, 1)},
                      {"padding", Ints(std::max(rank, 2), 0)},
                      {"dilation", Ints(rank, 1)},
                      {"groups", 1},
                      {"channels", Attr()},
                      {"kernel_size", Attr()},
                      {"data_layout", "NC" + spatial},
                      {"kernel_layout", (transposed ? "IO" : "OI") + spatial},
                      {"out_layout", ""},
                      {"out_dtype", ""}};
    if (transposed) defaults.Set("output_padding", Ints(rank, 0));
    return {name, operands, [*this](const OpCall& call) { return Infer(call); },
            [*this](const OpCall& call) { return Run(call); }, defaults};
  }
};

bool TransposesA(const OpCall& call) { return call.attr("transpose_a").as_bool(); }
bool TransposesB(const OpCall& call) {
  return call.attr("transpose_b").as_bool() || call.op->name.ends_with(".dense");
}

TypeOr ProductType(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const DType dtype, ProductDType(call));
  const Shape& a = call.type(0).shape();
  const Shape& b = call.type(1).shape();
  const bool is_batched = call.op->name.ends_with("batch_matmul");
  if (!a.has_rank() && !is_batched) return Type(dtype, a);
  const int64_t depth_a = a[TransposesA(call) ? -2 : -1];
  const int64_t depth_b = b[TransposesB(call) ? -1 : -2];
  int64_t columns = b[TransposesB(call) ? -2 : -1];
  bool fits = MayEqual(depth_a, depth_b) && a.rank() != 0;
  if (const Attr& units = call.attr("units"); !units.is_none()) {
    fits = fits && units.as_int() >= 0 && MayEqual(columns, units.as_int());
    columns = units.as_int();
  }
  Dims dims = a.dims();
  if (is_batched) {
    const Shape any = {kDynamic, kDynamic, kDynamic};
    const std::optional<Shape> batch = Broadcast({a[0]}, {b[0]});
    fits = fits && batch && Unify(a, any) && Unify(b, any);
    dims = {batch.value_or(any)[0], a[-2], a[-1]};
  } else if (b.has_rank() && b.rank() != 2) {
    return Unimplemented("the second operand is not a matrix");
  }
  if (!fits || (TransposesA(call) && dims.size() < 2)) {
    return Invalid(ToString(a), " and ", ToString(b), " cannot be multiplied");
  }
  if (TransposesA(call)) dims[dims.size() - 2] = dims.back();
  dims.back() = columns;
  return Type(dtype, dims);
}

TensorOr Product(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Tensor a, Centered(call, 0, Operand(call, 0), -1));
  GRAFT_ASSIGN_OR_RETURN(const Tensor b, Centered(call, 1, Operand(call, 1), -2));
  if (a.type().rank() == 1) a = a.WithType(a.type().WithShape({1, a.shape()[0]}));
  const Type& type = call.results[0];
  GRAFT_ASSIGN_OR_RETURN(const Tensor product,
                         eval::MatMul(a, b, TransposesA(call), TransposesB(call), type.dtype()));
  return eval::Reshape(product, type.shape());
}

// Each element of the result meets the weights of one channel. Without the layout at hand, this
// takes the smaller of the two sizes that may count channels.
double WorkOfWeights(const OpCall& call) {
  const Shape& weights = call.type(1).shape();
  const Shape& result = call.results[0].shape();
  int64_t channels = std::numeric_limits<int64_t>::max();
  for (const int64_t size : {result[1], result[-1]}) {
    if (std::ranges::count(weights.dims(), size) > 0) channels = std::min(channels, size);
  }
  if (channels == std::numeric_limits<int64_t>::max()) channels = 1;
  return static_cast<double>(result.num_elements()) * static_cast<double>(weights.num_elements()) /
         static_cast<double>(std::max<int64_t>(channels, 1));
}

}  // namespace

void AddLinearOps(Ops& ops) {
  const size_t first = ops.size();
  Add(ops, Convolution{1}.Define("nn.conv1d", 2));
  Add(ops, Convolution{2}.Define("nn.conv2d", 2));
  Add(ops, Convolution{3}.Define("nn.conv3d", 2));
  Add(ops, Convolution{2, true}.Define("nn.conv2d_transpose", 2));
  Add(ops, Convolution{2}.Define("qnn.conv2d", kQuantizedOperands));
  Add(ops, Convolution{2, true}.Define("qnn.conv2d_transpose", kQuantizedOperands));

  const Attrs dense = {{"out_dtype", ""}};
  const Attrs matmul = dense.With({{"transpose_a", false}, {"transpose_b", false}});
  Add(ops, {"nn.dense", 2, ProductType, Product, dense});
  Add(ops, {"nn.matmul", 2, ProductType, Product, matmul});
  Add(ops, {"nn.batch_matmul", 2, ProductType, Product, matmul});
  Add(ops, {"qnn.dense", kQuantizedOperands, ProductType, Product, dense});
  Add(ops, {"qnn.batch_matmul", kQuantizedOperands, ProductType, Product, matmul});
  for (OpDef& op : std::span(ops).subspan(first)) op.work = WorkOfWeights;
}

}  // namespace graft::relay
