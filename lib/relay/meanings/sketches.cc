// Valid uses of the operators, made up for checking rules.

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "graft/meaning/sketch.h"
#include "lib/relay/meanings/groups.h"
#include "lib/relay/spelling.h"

namespace graft::relay::meanings {
namespace {

bool Is(const Sketch& s, std::string_view name) { return s.op().name == name; }

// An attribute, or the operand that a `dyn.` operator has in its place.
void SetList(Sketch& s, const char* key, int index, const Dims& list) {
  if (!s.op().name.starts_with("dyn.")) return s.Set(key, Attr::Ints(list));
  s.Ints(index, list);
}

int64_t SetAxis(Sketch& s, Value x) {
  int64_t spelled = 0;
  const int64_t size = Shape(s.SizesOf(x))[s.Axis(x, &spelled)];
  s.Set("axis", spelled);
  return size;
}

void SketchLogic(Sketch& s) { s.Broadcasting(0, s.op().min_operands, DType::kBool); }
void SketchWhere(Sketch& s) {
  s.Operand(0, {DType::kBool, s.SizesOf(s.Broadcasting(1, 3, DType::kUnknown))});
}
void SketchAlongAxis(Sketch& s) { SetAxis(s, s.Operand(0)); }

void SketchClip(Sketch& s) {
  s.Operand(0);
  s.Set("a_min", s.Pick({0.0, -1.0, -128.0, 0.5})),
      s.Set("a_max", s.Pick({6.0, 1.0, 127.0, 255.0}));
}

void SketchCast(Sketch& s) {
  using enum DType;
  const auto any = [&] {
    return s.Pick({kInt32, kFloat32, kInt8, kUInt8, kInt16, kInt64, kBool, kFloat16, kFloat64});
  };
  s.Operand(0, {any(), Shape::Unranked()});
  s.Set("dtype",
        ElementTypeName(s.wish().dtype() == kUnknown || s.OneIn(4) ? any() : s.wish().dtype()));
}

void SketchTranspose(Sketch& s) {
  const Dims axes = s.Shuffled(std::ssize(s.SizesOf(s.Operand(0))));
  s.Set("axes", s.OneIn(6) ? Attr() : Attr::Ints(axes));
}

void SketchReshape(Sketch& s) {
  Dims dims = s.Regrouped(s.OfRank(0, 1 + s.Choose(4)));
  if (!dims.empty() && s.OneIn(2)) dims[s.Choose(std::ssize(dims))] = s.Pick({-1, -1, 0});
  SetList(s, "newshape", 1, dims);
}

void SketchSlice(Sketch& s) {
  Dims begins, ends, steps;
  for (const int64_t size : s.SizesOf(s.Operand(0))) {
    const bool is_cut = s.OneIn(3);
    const int64_t first = s.Choose(size), last = first + s.Choose(size - first);
    begins.push_back(is_cut ? first - (s.OneIn(4) ? size : 0) : 0);
    ends.push_back(is_cut ? last + 1 : 9);
    steps.push_back(s.OneIn(4) ? s.Pick({2, -1}) : 1);
  }
  SetList(s, "begin", 1, begins), SetList(s, "end", 2, ends), SetList(s, "strides", 3, steps);
  if (s.OneIn(8)) s.Set("slice_mode", "size");
}

void SketchTake(Sketch& s) {
  const Dims positions = s.Positions(SetAxis(s, s.Operand(0)));
  s.Ints(1, positions,
         positions.size() == 1 && s.OneIn(2) ? Shape() : Shape{std::ssize(positions)});
}

void SketchTile(Sketch& s) {
  const Value x = s.Operand(0);
  Dims dims = s.SizesOf(x);
  if (Is(s, "repeat")) return SetAxis(s, x), s.Set("repeats", 1 + s.Choose(3));
  for (int64_t& size : dims)
    size = size == 1 || s.OneIn(6) ? 1 + s.Choose(3) : Is(s, "tile") ? 1 : size;
  SetList(s, Is(s, "tile") ? "reps" : "shape", 1, dims);
}

void SketchPad(Sketch& s) {
  const Value x = s.Operand(0);
  const Dims amounts = s.Amounts(std::ssize(s.SizesOf(x)), s.Pick({2, 1}));
  std::vector<Attr> widths;
  for (size_t i = 0; i < amounts.size(); i += 2)
    widths.push_back(Attr::Ints({amounts[i], amounts[i + 1]}));
  s.Set("pad_width", widths);
  if (s.OneIn(8)) s.Set("pad_mode", "edge");
  s.Weights(1, x.type().WithShape({}));
}

void SketchJoin(Sketch& s) {
  const Value x = s.Operand(0);
  for (int i = 1; i < 4 && (s.Has(i) || (i == 1 && s.Has(1))); ++i)
    s.Operand(i, x.type().WithShape(s.SizesOf(x)));
  SetAxis(s, x);
}

void SketchSplit(Sketch& s) {
  s.Set("indices_or_sections", 1 + s.Choose(SetAxis(s, s.Operand(0))));
}

void SketchReduce(Sketch& s) {
  const Dims axes = s.Axes(s.Operand(0));
  s.Set("axis", s.OneIn(8) ? Attr() : Attr::Ints(axes));
  s.Set("keepdims", s.OneIn(2)), s.Set("exclude", s.OneIn(8));
}

void SketchChannelwise(Sketch& s) {
  const Value x = s.Operand(0);
  const Type vector = x.type().WithShape({SetAxis(s, x)});
  for (int i = 1; i < std::min(s.op().min_operands, 4); ++i) s.Weights(i, vector);
  if (Is(s, "nn.batch_norm"))
    s.Constant(4, Tensor::FromInts(vector, Dims{2})), s.Set("scale", !s.OneIn(4));
}

void Slide(Sketch& s) {
  if (s.OneIn(3))
    s.Set("padding", Attr::Ints({s.Choose(2), s.Choose(2), s.Choose(2), s.Choose(2)}));
  if (s.OneIn(4)) s.Set(s.Pick({"strides", "dilation"}), Attr::Ints({2, 2}));
}

void SketchConv(Sketch& s) {
  const Value x = s.OfRank(0, 4);
  const bool is_last = s.OneIn(3), is_transposed = Is(s, "nn.conv2d_transpose");
  const int64_t channels = Shape(s.SizesOf(x))[is_last ? 3 : 1], size = 1 + s.Choose(2);
  const int64_t groups = std::max<int64_t>(
                    s.Pick<int64_t>({1, 1, channels, channels % 2 == 0 ? 2 : 1}), 1),
                each = 1 + s.Choose(2);
  const bool spans_inputs = is_transposed || (groups > 1 && groups == channels && s.OneIn(2));
  const int64_t first = spans_inputs ? channels : each * groups,
                second = spans_inputs ? each : channels / groups;
  const bool is_reordered = is_last && !is_transposed;
  s.Weights(1, x.type().WithShape(is_reordered ? Shape{size, size, second, first}
                                               : Shape{first, second, size, size}));
  if (is_last) s.Set("data_layout", "NHWC");
  if (is_reordered) s.Set("kernel_layout", "HWIO");
  if (s.OneIn(2)) s.Set("channels", each * groups);
  s.Set("groups", groups);
  Slide(s);
}

void SketchDense(Sketch& s) {
  const Value x = s.OfRank(0, 2 + s.OneIn(4));
  const int64_t units = 1 + s.Choose(3);
  s.Weights(1, x.type().WithShape({units, Shape(s.SizesOf(x))[-1]}));
  if (s.OneIn(2)) s.Set("units", units);
}

void SketchPool(Sketch& s) {
  s.OfRank(0, 4);
  s.Set("pool_size", Attr::Ints(Dims(2, s.Pick({2, 3, 1}))));
  s.Set("layout", s.Pick({"NCHW", "NHWC"})), s.Set("ceil_mode", s.OneIn(6));
  if (Is(s, "nn.avg_pool2d")) s.Set("count_include_pad", s.OneIn(2));
  Slide(s);
}

void SketchQnn(Sketch& s) {
  const auto any = [&] { return s.Pick({DType::kInt8, DType::kUInt8, DType::kInt16}); };
  s.Operand(0, {Is(s, "qnn.quantize") ? DType::kFloat32 : any(), Shape::Unranked()});
  for (int i = 1; i < s.op().min_operands; i += 2) {
    s.Constant(i, Tensor::Scalar(s.Pick({0.3F, 0.3F, 0.7F})));
    s.Ints(i + 1, {s.Pick({0, 0, 5, 128})}, {});
  }
  if (!Is(s, "qnn.dequantize")) s.Set("out_dtype", ElementTypeName(any()));
}

constexpr auto kSketches = std::to_array<internal::SketchRow>({
    {"logical_and logical_or logical_not", SketchLogic},
    {"where", SketchWhere},
    {"nn.softmax nn.log_softmax expand_dims", SketchAlongAxis},
    {"clip", SketchClip},
    {"cast", SketchCast},
    {"transpose", SketchTranspose},
    {"reshape dyn.reshape", SketchReshape},
    {"strided_slice dyn.strided_slice", SketchSlice},
    {"take", SketchTake},
    {"tile repeat broadcast_to dyn.broadcast_to", SketchTile},
    {"nn.pad", SketchPad},
    {"concatenate stack", SketchJoin},
    {"split", SketchSplit},
    {"sum mean prod max min any all argmax argmin", SketchReduce},
    {"nn.bias_add nn.prelu nn.batch_norm", SketchChannelwise},
    {"nn.conv2d nn.conv2d_transpose", SketchConv},
    {"nn.dense", SketchDense},
    {"nn.max_pool2d nn.avg_pool2d", SketchPool},
    {"qnn.quantize qnn.dequantize qnn.requantize", SketchQnn},
});

}  // namespace

void SketchUse(Sketch& sketch) { SketchByRow(kSketches, sketch.op().name, sketch); }

}  // namespace graft::relay::meanings
