// Valid uses of the operators in the default opset, made up for checking rules.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "graft/meaning/sketch.h"
#include "lib/onnx/keys.h"
#include "lib/onnx/meanings/meanings.h"
#include "lib/onnx/opsets.h"
#include "lib/onnx/types.h"

namespace graft::onnx {
namespace {

bool Is(const Sketch& s, std::string_view type) {
  return std::string_view(s.op().name).substr(kPrefix.size()) == type;
}

Value SetList(Sketch& s, int index, const Dims& list) {
  return s.Constant(index, Tensor::FromInts({DType::kInt64, {std::ssize(list)}}, list));
}

int64_t SetAxis(Sketch& s, Value x) {
  int64_t spelled = 0;
  const int64_t size = Shape(s.SizesOf(x))[s.Axis(x, &spelled)];
  s.Set("axis", spelled);
  return size;
}

Value Floats(Sketch& s, int rank) { return s.Operand(0, {DType::kFloat32, Dims(rank, kDynamic)}); }

void SketchLogic(Sketch& s) { s.Broadcasting(0, s.op().min_operands, DType::kBool); }
void SketchTwo(Sketch& s) { s.Broadcasting(0, 2, DType::kUnknown); }
void SketchAlongAxis(Sketch& s) { SetAxis(s, s.Operand(0)); }

void SketchWhere(Sketch& s) {
  s.Operand(0, {DType::kBool, s.SizesOf(s.Broadcasting(1, 3, DType::kUnknown))});
}

void SketchClip(Sketch& s) {
  const Type scalar = s.Operand(0).type().WithShape({});
  if (!s.OneIn(6)) s.Constant(1, Tensor::FromInts(scalar, Dims{s.Pick({0, -1, -128, 1})}));
  if (!s.OneIn(6)) s.Constant(2, Tensor::FromInts(scalar, Dims{s.Pick({6, 1, 127})}));
}

void SketchHardSigmoid(Sketch& s) {
  s.Operand(0);
  s.Set("alpha", s.Pick({1.0F / 6, 0.2F})), s.Set("beta", s.Pick({0.5, 0.5, 0.25}));
}

void SketchCast(Sketch& s) {
  using enum DType;
  const auto any = [&] {
    return s.Pick({kInt32, kFloat32, kInt8, kUInt8, kInt16, kInt64, kBool, kFloat16, kFloat64});
  };
  s.Operand(0, {any(), Shape::Unranked()});
  const Type result(s.wish().dtype() == kUnknown || s.OneIn(4) ? any() : s.wish().dtype(),
                    Shape::Unranked());
  if (Is(s, "Cast")) return s.Set("to", CodeOf(result));
  s.Operand(1, result);
}

void SketchDropout(Sketch& s) { s.Operand(0), s.Set(kPureAttr, true); }

void SketchTranspose(Sketch& s) {
  const Dims axes = s.Shuffled(std::ssize(s.SizesOf(s.Operand(0))));
  if (!s.OneIn(6)) s.Set("perm", Attr::Ints(axes));
}

void SketchReshape(Sketch& s) {
  Dims dims = s.Regrouped(s.OfRank(0, 1 + s.Choose(4)));
  if (!dims.empty() && s.OneIn(2)) dims[s.Choose(std::ssize(dims))] = s.Pick({-1, -1, 0});
  SetList(s, 1, dims);
  s.Set("allowzero", int{s.OneIn(6)});
}

void SketchWithAxes(Sketch& s) {
  const Dims axes = s.Axes(s.Operand(0));
  if (Is(s, "Unsqueeze") || !s.OneIn(8)) SetList(s, 1, axes);
  if (Is(s, "Squeeze") || Is(s, "Unsqueeze")) return;
  s.Set("keepdims", int{s.OneIn(2)}), s.Set("noop_with_empty_axes", int{s.OneIn(8)});
}

void SketchSlice(Sketch& s) {
  Dims starts, ends, steps;
  for (const int64_t size : s.SizesOf(s.Operand(0))) {
    const bool is_cut = s.OneIn(3);
    const int64_t first = s.Choose(size), last = first + s.Choose(size - first);
    starts.push_back(is_cut ? first - (s.OneIn(4) ? size : 0) : 0);
    ends.push_back(is_cut ? last + 1 : s.Pick<int64_t>({INT64_MAX, 9}));
    steps.push_back(s.OneIn(4) ? s.Pick({2, -1}) : 1);
  }
  SetList(s, 1, starts), SetList(s, 2, ends), SetList(s, 4, steps);
}

void SketchGather(Sketch& s) {
  const Dims positions = s.Positions(SetAxis(s, s.Operand(0)));
  s.Ints(1, positions,
         positions.size() == 1 && s.OneIn(2) ? Shape() : Shape{std::ssize(positions)});
}

void SketchScatter(Sketch& s) {
  const Value x = s.OfRank(0, 2);
  const Dims sizes = s.SizesOf(x), rows = s.Positions(Shape(sizes)[0]);
  const int64_t columns = Shape(sizes)[1];
  Dims tuples;
  for (const int64_t row : rows) {
    for (int64_t i = 0; i < columns; ++i) tuples.insert(tuples.end(), {row, s.OneIn(16) ? 0 : i});
  }
  s.Constant(1, Tensor::FromInts({DType::kInt64, {std::ssize(rows), columns, 2}}, tuples));
  s.Operand(2, x.type().WithShape({std::ssize(rows), columns}));
}

void SketchRepeat(Sketch& s) {
  Dims dims = s.SizesOf(s.Operand(0));
  for (int64_t& size : dims)
    size = size == 1 || s.OneIn(6) ? 1 + s.Choose(3) : Is(s, "Tile") ? 1 : size;
  SetList(s, 1, dims);
}

void SketchPad(Sketch& s) {
  const Value x = s.Operand(0);
  const Dims pairs = s.Amounts(std::ssize(s.SizesOf(x)), 2);
  Dims pads(pairs.size());
  for (size_t i = 0; i < pairs.size(); ++i) pads[(i / 2) + (i % 2 * pairs.size() / 2)] = pairs[i];
  if (!pads.empty() && s.OneIn(12)) pads.back() = -1;
  SetList(s, 1, pads);
  if (s.OneIn(2)) s.Weights(2, x.type().WithShape({}));
  if (s.OneIn(8)) s.Set("mode", "edge");
}

void SketchConcat(Sketch& s) {
  const Value x = s.Operand(0);
  for (int i = 1; i < 4 && (s.Has(i) || (i == 1 && s.Has(1))); ++i)
    s.Operand(i, x.type().WithShape(s.SizesOf(x)));
  SetAxis(s, x);
}

void SketchSequence(Sketch& s) {
  const Type part(DType::kFloat32, {2, 3});
  for (int i = 0; i == 0 || (i < 4 && s.Has(i)); ++i) s.Operand(i, part);
}

void SketchToSequence(Sketch& s) {
  s.Set("axis", s.Axis(Floats(s, 2))), s.Set("keepdims", s.Choose(2));
  if (s.Has(1)) s.Constant(1, Tensor::Scalar(1 + s.Choose(2)));
}

void SketchFromSequence(Sketch& s) {
  s.Operand(0, SequenceOf({DType::kFloat32, {}}));
  if (Is(s, "SequenceAt")) s.Constant(1, Tensor::Scalar(s.Choose(3) - 1));
  if (!Is(s, "SequenceAt")) s.Set("axis", s.Choose(2));
}

void SketchSplit(Sketch& s) { s.Set("num_outputs", 1 + s.Choose(SetAxis(s, s.Operand(0)))); }

void SketchBatchNorm(Sketch& s) {
  const Value x = Floats(s, s.Pick({4, 2, 3}));
  const Type list = x.type().WithShape({Shape(s.SizesOf(x))[1]});
  for (int i = 1; i < 4; ++i) s.Weights(i, list);
  s.Constant(4, Tensor::FromInts(list, Dims{2}));
}

void SketchSlides(Sketch& s) {
  if (s.OneIn(3)) s.Set("pads", Attr::Ints({s.Choose(2), s.Choose(2), s.Choose(2), s.Choose(2)}));
  if (s.OneIn(4)) s.Set(s.Pick({"strides", "dilations"}), Attr::Ints({2, 2}));
  if (s.OneIn(8)) s.Set("auto_pad", s.Pick({"SAME_UPPER", "SAME_LOWER", "VALID"}));
}

void SketchConv(Sketch& s) {
  const Value x = Floats(s, 4);
  const int64_t channels = Shape(s.SizesOf(x))[1], size = 1 + s.Choose(2), each = 1 + s.Choose(2);
  const int64_t groups =
      std::max<int64_t>(s.Pick<int64_t>({1, 1, channels, 2 - (channels % 2)}), 1);
  s.Weights(1,
            x.type().WithShape(Is(s, "Conv") ? Shape{each * groups, channels / groups, size, size}
                                             : Shape{channels, each, size, size}));
  if (s.Has(2)) s.Weights(2, x.type().WithShape({each * groups}));
  s.Set("group", groups);
  SketchSlides(s);
}

void SketchPool(Sketch& s) {
  Floats(s, 4);
  s.Set("kernel_shape", Attr::Ints(Dims(2, s.Pick({2, 3, 1})))),
      s.Set("ceil_mode", int{s.OneIn(6)});
  if (Is(s, "AveragePool")) s.Set("count_include_pad", int{s.OneIn(2)});
  SketchSlides(s);
}

void SketchProduct(Sketch& s) {
  const bool is_gemm = Is(s, "Gemm"), turns_a = is_gemm && s.OneIn(6),
             turns_b = is_gemm && s.OneIn(2);
  const Value x = Floats(s, is_gemm ? 2 : s.Pick({2, 2, 3, 4, 1}));
  Dims dims = s.SizesOf(x);
  const int64_t depth = Shape(dims)[turns_a ? 0 : -1], units = 1 + s.Choose(3);
  dims.resize(dims.size() > 2 && s.OneIn(2) ? dims.size() - 2 : 0);
  dims.insert(dims.end(), {turns_b ? units : depth, turns_b ? depth : units});
  s.Weights(1, x.type().WithShape(dims));
  if (!is_gemm) return;
  if (s.Has(2)) s.Weights(2, x.type().WithShape(s.OneIn(4) ? Shape{1, units} : Shape{units}));
  s.Set("transA", int{turns_a}), s.Set("transB", int{turns_b});
  if (s.OneIn(6)) s.Set(s.Pick({"alpha", "beta"}), 0.5);
}

// Each branch captures two values, of which it may use only the first.
void SketchIf(Sketch& s) {
  s.Operand(0, {DType::kBool, {}});
  const Value x = s.Operand(1, {DType::kFloat32, Shape::Unranked()}),
              y = s.Weights(2, x.type().WithShape({}));
  s.Set(kCapturesAttr, 2);
  for (const char* name : {"then_branch", "else_branch"}) {
    Graph& branch = s.module().AddGraph(name);
    const Value a = branch.AddInput(x.type()), b = branch.AddInput(y.type());
    const Value axes = branch.AddConstant(Tensor::Of<int64_t>({1}, {0}));
    const int64_t manner = s.Choose(3);
    const absl::StatusOr<Node> node = manner == 0   ? branch.AddNode("onnx.Neg", {a})
                                      : manner == 1 ? branch.AddNode("onnx.Add", {a, b})
                                                    : branch.AddNode("onnx.Unsqueeze", {a, axes});
    branch.AddOutput(node.ok() ? node->result() : a);
    s.Set(name, s.module().RefOf(branch));
  }
}

void SketchCall(Sketch& s) {
  const Value x = s.Operand(0, {DType::kFloat32, Shape::Unranked()});
  Graph& callee = s.module().AddGraph("function");
  const Value a = callee.AddInput(x.type());
  const absl::StatusOr<Node> node = callee.AddNode("onnx.Neg", {a});
  callee.AddOutput(node.ok() && !s.OneIn(4) ? node->result() : a);
  s.Set(key::kCallee, s.module().RefOf(callee));
}

constexpr auto kSketches = std::to_array<internal::SketchRow>({
    {"And Not Or Xor", SketchLogic},
    {"Max Mean Min Sum", SketchTwo},
    {"ArgMax ArgMin Flatten LogSoftmax Softmax", SketchAlongAxis},
    {"If", SketchIf},
    {"call", SketchCall},
    {"Where", SketchWhere},
    {"Clip", SketchClip},
    {"HardSigmoid", SketchHardSigmoid},
    {"Cast CastLike", SketchCast},
    {"Dropout", SketchDropout},
    {"Transpose", SketchTranspose},
    {"Reshape", SketchReshape},
    {"ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Squeeze Unsqueeze", SketchWithAxes},
    {"Slice", SketchSlice},
    {"Gather", SketchGather},
    {"ScatterND", SketchScatter},
    {"Expand Tile", SketchRepeat},
    {"Pad", SketchPad},
    {"Concat", SketchConcat},
    {"Split", SketchSplit},
    {"SequenceConstruct", SketchSequence},
    {"SplitToSequence", SketchToSequence},
    {"ConcatFromSequence SequenceAt", SketchFromSequence},
    {"BatchNormalization", SketchBatchNorm},
    {"Conv ConvTranspose", SketchConv},
    {"AveragePool MaxPool", SketchPool},
    {"Gemm MatMul", SketchProduct},
});

}  // namespace

void SketchUse(Sketch& sketch) {
  SketchByRow(kSketches, std::string_view(sketch.op().name).substr(kPrefix.size()), sketch);
}

}  // namespace graft::onnx
