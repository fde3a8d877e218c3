// Valid uses of the operators, made up for checking rules.

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "graft/meaning/sketch.h"
#include "lib/tflite/builtins.h"
#include "lib/tflite/meanings/meanings.h"

namespace graft::tflite {
namespace {

bool Is(const Sketch& s, std::string_view name) { return s.op().name == Cat(kPrefix, name); }
Type Elements(const Type& type) { return type.WithShape(Shape::Unranked()); }

void Activate(Sketch& s) {
  s.Set(kActivation, s.OneIn(4) ? s.Pick({"RELU", "RELU6", "RELU", "RELU_N1_TO_1"}) : "NONE");
}

void SketchArithmetic(Sketch& s) {
  s.Broadcasting(0, 2, DType::kUnknown);
  Activate(s);
}

void SketchLogic(Sketch& s) { s.Broadcasting(0, s.op().min_operands, DType::kBool); }

void SketchSelect(Sketch& s) {
  Dims dims = s.SizesOf(s.Broadcasting(1, 3, DType::kUnknown));
  if (s.OneIn(3)) dims.resize(s.Choose(std::ssize(dims) + 2), 2);
  s.Operand(0, {DType::kBool, dims});
}

// These have one range for their quantized results.
void SketchSquashing(Sketch& s) {
  const Value x = s.Operand(0);
  if (Is(s, "softmax")) s.Set("beta", s.Pick({1.0, 1.0, 2.0, -1.0}));
  if (!kit::IsQuantizedByte(x)) return;
  const int64_t middle = IsUnsigned(x.dtype()) ? 128 : 0;
  s.SetResults({Elements(x.type()).WithQuantization(
      Is(s, "tanh") ? Quantization::PerTensor(1.0F / 128, middle)
                    : Quantization::PerTensor(1.0F / 256, middle - 128))});
}

void SketchTuned(Sketch& s) {
  s.Operand(0);
  if (Is(s, "gelu")) s.Set("approximate", s.OneIn(2));
  if (Is(s, "leaky_relu")) s.Set("alpha", s.Pick({0.25, 2.0}));
  if (Is(s, "shape")) s.Set("out_type", "INT32");
  if (Is(s, "fake_quant")) s.Set("min", -1.0), s.Set("max", 1.0), s.Set("num_bits", 8);
}

void SketchCast(Sketch& s) {
  using enum DType;
  const auto any = [&] {
    return s.Pick({kInt32, kFloat32, kInt8, kUInt8, kInt16, kInt64, kBool, kFloat16});
  };
  s.Operand(0, {any(), Shape::Unranked()});
  s.SetResults({Type(s.wish().dtype() == kUnknown || s.OneIn(4) ? any() : s.wish().dtype(),
                     Shape::Unranked())});
}

Type AnySteps(Sketch& s) {
  return s.Quantized(s.Pick({DType::kInt8, DType::kUInt8, DType::kInt8, DType::kInt16}));
}

void SketchQuantize(Sketch& s) {
  s.Operand(0, s.OneIn(2) ? AnySteps(s) : Type(DType::kFloat32, Shape::Unranked()));
  s.SetResults({s.wish().is_quantized() && !s.OneIn(3) ? Elements(s.wish()) : AnySteps(s)});
}

void SketchDequantize(Sketch& s) {
  const Type half(DType::kFloat16, Shape::Unranked());
  const int64_t manner = s.Choose(4);
  manner < 2 ? s.Operand(0, AnySteps(s)) : s.Weights(0, manner == 2 ? half : AnySteps(s));
  s.SetResults({Type(DType::kFloat32, Shape::Unranked())});
}

void SketchTranspose(Sketch& s) { s.Ints(1, s.Shuffled(std::ssize(s.SizesOf(s.Operand(0))))); }

void SketchReshape(Sketch& s) {
  const Value x = s.OfRank(0, 1 + s.Choose(4));
  Dims dims = s.Regrouped(x);
  if (!dims.empty() && (!x.shape().is_static() || s.OneIn(4)))
    dims[s.Choose(std::ssize(dims))] = -1;
  s.Ints(1, dims);
}

void SketchExpandDims(Sketch& s) {
  const Value x = s.OfRank(0, s.wish().rank() > 0 ? s.wish().rank() - 1 : s.Choose(4));
  s.Ints(1, {s.Choose(x.rank() + 2) - 1}, {});
}

void SketchSqueeze(Sketch& s) {
  const Value x = s.OfRank(0, s.wish().rank() >= 0 ? s.wish().rank() + 1 : 1 + s.Choose(4));
  if (s.OneIn(2)) s.Set("squeeze_dims", Attr::Ints({s.Axis(x)}));
}

void SketchSlice(Sketch& s) {
  const bool strided = Is(s, "strided_slice");
  const Dims dims = s.SizesOf(s.Operand(0));
  Dims begins, ends, steps;
  int64_t open = 0, dropped = 0;
  for (const int64_t size : dims) {
    const int64_t bit = int64_t{1} << begins.size(), first = s.Choose(size),
                  count = 1 + s.Choose(size - first);
    const bool is_cut = s.OneIn(3), is_open = !is_cut && !s.OneIn(3);
    begins.push_back(!is_cut ? 0 : strided && s.OneIn(4) ? first - size : first);
    ends.push_back(is_open ? -1 : !is_cut ? size : strided ? first + count : count);
    steps.push_back(s.OneIn(4) ? s.Pick({2, -1}) : 1);
    open |= is_open ? bit : 0;
    dropped |= s.OneIn(8) ? bit : 0;
  }
  s.Ints(1, begins), s.Ints(2, ends);
  if (!strided) return;
  s.Ints(3, steps);
  s.Set("begin_mask", open), s.Set("end_mask", open), s.Set("shrink_axis_mask", dropped);
  if (s.OneIn(12)) s.Set(s.Pick({"new_axis_mask", "ellipsis_mask"}), 1);
}

Shape Arranged(Sketch& s, int64_t count) {
  return s.Pick<Shape>(
      {{count}, {count}, {count}, {1, count}, count == 1 ? Shape() : Shape{count}});
}

void SketchGather(Sketch& s) {
  const Value x = s.Operand(0);
  int64_t spelled = 0;
  const Dims positions = s.Positions(Shape(s.SizesOf(x))[s.Axis(x, &spelled)]);
  s.Ints(1, positions, Arranged(s, std::ssize(positions)));
  s.Set("axis", spelled);
}

void SketchGatherNd(Sketch& s) {
  const Shape sizes = s.SizesOf(s.Operand(0));
  const Dims rows = s.Positions(sizes[0]), columns = s.OneIn(2) ? s.Positions(sizes[1]) : Dims();
  Dims indices = columns.empty() ? rows : Dims();
  for (const int64_t row : rows) {
    for (const int64_t column : columns) indices.insert(indices.end(), {row, column});
  }
  const int64_t depth = columns.empty() ? 1 : 2;
  Dims dims = depth == 2 && s.OneIn(2) ? Dims{std::ssize(rows), std::ssize(columns)}
                                       : Arranged(s, std::ssize(indices) / depth).dims();
  dims.push_back(depth);
  s.Ints(1, indices, dims);
}

void SketchTile(Sketch& s) {
  Dims wanted = s.wish().shape().dims();
  for (int64_t& size : wanted) size = s.OneIn(2) ? 1 : size;
  Dims dims = s.SizesOf(wanted.empty() ? s.Operand(0) : s.Operand(0, {DType::kUnknown, wanted}));
  const bool tiles = Is(s, "tile");
  for (int axis = -static_cast<int>(dims.size()); axis < 0; ++axis) {
    int64_t& size = dims.end()[axis];
    const int64_t goal = s.wish().shape()[axis],
                  times = size == 1 && goal > 0 ? goal : s.Pick({1, 2, 1, 3});
    size = tiles ? (size == 1 || s.OneIn(4) ? times : 1) : (size == 1 ? times : size);
  }
  if (!tiles && s.OneIn(5)) dims.insert(dims.begin(), 1 + s.Choose(2));
  s.Ints(1, dims);
}

void SketchPad(Sketch& s) {
  const Value x = s.Operand(0);
  const int rank = std::ssize(s.SizesOf(x));
  s.Ints(1, s.Amounts(rank, 1), {rank, 2});
  if (!Is(s, "mirror_pad") && (Is(s, "padv2") || s.Has(2))) s.Weights(2, x.type().WithShape({}));
}

void SketchJoin(Sketch& s) {
  const Value x = s.Operand(0);
  int count = 1;
  while (count < 4 && (s.Has(count) || (count == 1 && s.Has(1))))
    s.Operand(count++, x.type().WithShape(s.SizesOf(x)));
  int64_t spelled = 0;
  s.Axis(x, &spelled);
  s.Set("axis", spelled);
  if (Is(s, "pack")) s.Set("values_count", count);
}

void SketchSplit(Sketch& s) {
  const Value x = s.Operand(Is(s, "split") ? 1 : 0);
  int64_t spelled = 0;
  const int64_t size = Shape(s.SizesOf(x))[s.Axis(x, &spelled)], first = 1 + s.Choose(size);
  if (Is(s, "unpack")) return s.Set("axis", spelled), s.Set("num", size);
  const Dims sizes = first == size ? Dims{size} : Dims{first, size - first};
  s.Ints(Is(s, "split") ? 0 : 2, {spelled}, {});
  if (Is(s, "split_v")) s.Ints(1, sizes);
  s.Set("num_splits", Is(s, "split") ? first : std::ssize(sizes));
}

void SketchReduce(Sketch& s) {
  const bool is_logic = Is(s, "reduce_any") || Is(s, "reduce_all");
  s.Ints(1, s.Axes(s.Operand(0, {is_logic ? DType::kBool : DType::kUnknown, Shape::Unranked()})));
  s.Set("keep_dims", s.OneIn(2));
}

void SketchArgMax(Sketch& s) {
  int64_t spelled = 0;
  s.Axis(s.Operand(0, {DType::kFloat32, Shape::Unranked()}), &spelled);
  s.Ints(1, {spelled}, {});
  s.Set("output_type", s.Pick({"INT32", "INT64"}));
}

void SketchOneHot(Sketch& s) {
  s.Operand(0, {DType::kInt32, {kDynamic}});
  s.Ints(1, {3}, {});
  s.Weights(2, {DType::kFloat32, {}}), s.Weights(3, {DType::kFloat32, {}});
  s.Set("axis", s.Pick({-1, 0}));
}

void Slide(Sketch& s) {
  const int64_t stride = s.Pick({1, 1, 2});
  s.Set("stride_h", stride), s.Set("stride_w", s.OneIn(4) ? 3 - stride : stride);
  s.Set("padding", s.Pick({"VALID", "SAME"}));
  Activate(s);
}

// Weights of this shape for the input `x`, and a bias.
void Parameters(Sketch& s, Value x, const Dims& kernel, int channel_axis, int bias_index) {
  const int64_t outputs = kernel[channel_axis];
  if (outputs < 1) return;
  Type weights = x.type().WithShape(kernel), bias = x.type().WithShape({outputs});
  if (x.type().is_quantized()) {
    Quantization steps =
        Quantization::PerTensor(0.0173F, IsUnsigned(x.dtype()) ? 128 : s.OneIn(6) * 3);
    if (!IsUnsigned(x.dtype()) && s.OneIn(2)) {
      steps.scales.resize(outputs, 0.0259F);
      steps.zero_points.resize(outputs);
      steps.axis = channel_axis;
    }
    weights = {IsUnsigned(x.dtype()) ? DType::kUInt8 : DType::kInt8, kernel, steps};
    for (float& scale : steps.scales) scale *= x.type().quantization()->scales[0];
    steps.axis = 0, steps.zero_points.assign(steps.scales.size(), 0);
    bias = {BitWidth(x.dtype()) > 8 ? DType::kInt64 : DType::kInt32, {outputs}, steps};
  } else if (kit::IsFloat32(x) && s.OneIn(12)) {
    weights = {DType::kInt8, kernel, Quantization::PerTensor(0.0173F, 0)};  // A hybrid layer.
  }
  s.Weights(1, weights);
  if (s.Has(bias_index) || Is(s, "conv_2d") || Is(s, "depthwise_conv_2d"))
    s.Weights(bias_index, bias);
}

void SketchConv(Sketch& s) {
  const Value x = s.OfRank(0, 4);
  const Shape image = s.SizesOf(x);
  const int64_t size = s.Pick({1, 3, 2}), height = std::min(size, image[1]),
                width = std::min(s.OneIn(4) ? 1 : size, image[2]);
  const int64_t factor = 1 + s.Choose(2), groups = image[3] % 2 == 0 && s.OneIn(6) ? 2 : 1;
  if (Is(s, "conv_2d")) {
    Parameters(s, x, {(1 + s.Choose(3)) * groups, height, width, image[3] / groups}, 0, 2);
  } else {
    Parameters(s, x, {1, height, width, image[3] * factor}, 3, 2);
    s.Set("depth_multiplier", factor);
  }
  if (s.OneIn(6)) s.Set(s.Pick({"dilation_h_factor", "dilation_w_factor"}), 2);
  Slide(s);
}

void SketchTransposeConv(Sketch& s) {
  const Value x = s.OfRank(2, 4);
  const Shape image = s.SizesOf(x);
  const int64_t size = s.Pick({2, 3, 1}), stride = s.Pick({1, 2}), outputs = 1 + s.Choose(2);
  const bool same = s.OneIn(3);
  const auto grown = [&](int axis) {
    return same ? image[axis] * stride : ((image[axis] - 1) * stride) + size;
  };
  s.Ints(0, {image[0], grown(1), grown(2), outputs});
  Parameters(s, x, {outputs, size, size, image[3]}, 0, 3);
  s.Set("stride_h", stride), s.Set("stride_w", stride), s.Set("padding", same ? "SAME" : "VALID");
  Activate(s);
}

void SketchTransposeBias(Sketch& s) {
  const Shape image = s.SizesOf(s.Operand(0, {DType::kFloat32, Dims(4, kDynamic)}));
  s.Weights(1, {DType::kFloat32, {1, 2, 2, image[3]}}), s.Weights(2, {DType::kFloat32, {1}});
  s.Set("custom_options", std::string("\1\0\0\0\2\0\0\0\2\0\0\0", 12));  // SAME, strides of 2.
  s.SetResults({Type(DType::kFloat32, {image[0], 2 * image[1], 2 * image[2], 1})});
}

// int4 weights with one block in each row.
void SketchBlockwise(Sketch& s) {
  const Shape wanted = s.wish().shape();
  const Shape shape = wanted.rank() == 2 && wanted.num_elements() > 0 ? wanted : Shape{2, 2};
  s.Weights(0, {DType::kUInt8, {(shape.num_elements() + 1) / 2}});
  s.Weights(1, {DType::kFloat16, {shape[0], 1}});
  s.Set("block_size", shape[1]);
  s.SetResults({Type(DType::kInt4, shape)});
}

void SketchDense(Sketch& s) {
  const Value x = s.OfRank(0, 2 + s.Choose(3));
  const Shape sizes = s.SizesOf(x);
  const bool flattens = s.OneIn(6);
  Parameters(s, x, {1 + s.Choose(3), sizes[-1] * (flattens ? sizes[-2] : 1)}, 0, 2);
  s.Set("keep_num_dims", !flattens && s.OneIn(2));
  Activate(s);
}

void SketchMatMul(Sketch& s) {
  const bool adjoint_x = s.OneIn(4), adjoint_y = s.OneIn(3);
  const Value x = s.OfRank(0, 2 + s.Choose(3));
  Dims dims = s.SizesOf(x);
  if (dims.size() < 2) return;
  const int64_t depth = dims.end()[adjoint_x ? -2 : -1];
  dims.end()[adjoint_y ? -1 : -2] = depth, dims.end()[adjoint_y ? -2 : -1] =
                                               s.OneIn(2) ? depth : 1 + s.Choose(3);
  if (s.OneIn(3)) dims.erase(dims.begin(), dims.end() - 2);
  if (dims.size() > 2 && s.OneIn(4)) dims[0] = dims[0] == 1 ? 2 : 1;
  s.Operand(1, x.type().WithShape(dims));
  s.Set("adj_x", adjoint_x), s.Set("adj_y", adjoint_y);
}

void SketchPool(Sketch& s) {
  s.OfRank(0, 4);
  const int64_t size = s.Pick({1, 2, 3});
  s.Set("filter_height", size), s.Set("filter_width", s.OneIn(5) ? 1 : size);
  Slide(s);
}

void SketchResize(Sketch& s) {
  const Shape image = s.SizesOf(s.OfRank(0, 4));
  s.Ints(1, {image[1] + s.OneIn(4), image[2] + s.OneIn(4)});
  s.Set("align_corners", s.OneIn(3)), s.Set("half_pixel_centers", s.OneIn(3));
}

void SketchBlocks(Sketch& s) {
  const Value x =
      s.OfRank(0, s.wish().rank() == 4 || s.wish().rank() == 3 ? s.wish().rank() : s.Pick({4, 3}));
  const Shape sizes = s.SizesOf(x);
  const bool spreads = Is(s, "space_to_batch_nd");
  Dims block, amounts;
  for (int axis = 1; axis + 1 < sizes.rank(); ++axis) {
    block.push_back(s.OneIn(6) ? s.Pick({1, 3}) : 2);
    const int64_t before = spreads ? s.Pick({2, 0, 1}) : s.OneIn(5);
    const int64_t after =
        spreads ? before + ((sizes[axis] + (2 * before)) % block.back()) : s.OneIn(3);
    amounts.insert(amounts.end(), {before, after});
  }
  s.Ints(1, block), s.Ints(2, amounts, {std::ssize(block), 2});
}

// A graph on inputs of these types. Each output is `op` of an input, or just that if `op` is empty.
GraphRef AddGraph(Sketch& s, const Types& inputs,
                  std::initializer_list<std::pair<std::string_view, int>> outputs) {
  Graph& graph = s.module().AddGraph();
  for (const Type& type : inputs) graph.AddInput(type);
  for (const auto& [op, index] : outputs) {
    const Value x = graph.input(index);
    graph.AddOutput(op.empty() ? x : graph.AddNode(op, {x}, {}, std::span(&x.type(), 1)));
  }
  return s.module().RefOf(graph);
}

void SketchIf(Sketch& s) {
  s.Weights(0, {DType::kBool, {}});
  const Types types = {s.Operand(1).type()};
  s.Set("then_subgraph_index", AddGraph(s, types, {{"tfl.neg", 0}}));
  s.Set("else_subgraph_index", AddGraph(s, types, {{s.Pick({"tfl.abs", ""}), 0}}));
  s.SetResults(types);
}

void SketchComposite(Sketch& s) {
  const Types types = {s.Operand(0).type()};
  s.Set("name", "some.composite");
  s.Set("decomposition_subgraph_index", AddGraph(s, types, {{s.Pick({"tfl.neg", ""}), 0}}));
  s.SetResults(types);
}

// It runs once or not at all.
void SketchWhile(Sketch& s) {
  const Value x = s.Operand(1);
  const Types types = {s.Operand(0, {DType::kBool, {}}).type(), x.type(),
                       s.Operand(2, x.type().WithShape(s.SizesOf(x))).type()};
  s.Set("cond_subgraph_index", AddGraph(s, types, {{"", 0}}));
  s.Set("body_subgraph_index",
        AddGraph(s, types, {{"tfl.logical_not", 0}, {"tfl.neg", 1 + s.Choose(2)}, {"tfl.abs", 2}}));
  s.SetResults(types);
}

constexpr auto kSketches = std::to_array<internal::SketchRow>({
    {"add sub mul div", SketchArithmetic},
    {"logical_and logical_or logical_not", SketchLogic},
    {"select select_v2", SketchSelect},
    {"logistic tanh softmax", SketchSquashing},
    {"gelu leaky_relu shape fake_quant", SketchTuned},
    {"cast", SketchCast},
    {"quantize", SketchQuantize},
    {"dequantize", SketchDequantize},
    {"transpose", SketchTranspose},
    {"reshape", SketchReshape},
    {"expand_dims", SketchExpandDims},
    {"squeeze", SketchSqueeze},
    {"slice strided_slice", SketchSlice},
    {"gather", SketchGather},
    {"gather_nd", SketchGatherNd},
    {"tile broadcast_to", SketchTile},
    {"pad padv2 mirror_pad", SketchPad},
    {"concatenation pack", SketchJoin},
    {"split split_v unpack", SketchSplit},
    {"sum mean reduce_prod reduce_max reduce_min reduce_any reduce_all", SketchReduce},
    {"arg_max arg_min", SketchArgMax},
    {"one_hot", SketchOneHot},
    {"conv_2d depthwise_conv_2d", SketchConv},
    {"transpose_conv", SketchTransposeConv},
    {"custom.Convolution2DTransposeBias", SketchTransposeBias},
    {"encoded_constant", SketchBlockwise},
    {"fully_connected", SketchDense},
    {"batch_matmul", SketchMatMul},
    {"max_pool_2d average_pool_2d l2_pool_2d", SketchPool},
    {"resize_bilinear resize_nearest_neighbor", SketchResize},
    {"space_to_batch_nd batch_to_space_nd", SketchBlocks},
    {"if", SketchIf},
    {"while", SketchWhile},
    {"stablehlo_composite", SketchComposite},
});

}  // namespace

void SketchUse(Sketch& sketch) {
  const std::string_view name = sketch.op().name;
  if (name.starts_with(kPrefix)) SketchByRow(kSketches, name.substr(kPrefix.size()), sketch);
}

}  // namespace graft::tflite
