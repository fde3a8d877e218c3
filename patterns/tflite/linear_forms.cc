// Matrix products written as FULLY_CONNECTED, without reshapes around them.

#include "graft/eval/tensors.h"
#include "graft/ir/status.h"
#include "tflite/families.h"

namespace graft::patterns::tfl {
namespace {

NodePattern fully_connected(const Pattern& x) {
  return is_op("tfl.fully_connected")(x, variadic()).where("along the last axis", [](Node node) {
    return AsClamped<Linear>(node).value_or(Clamped<Linear>()).inputs > 0;
  });
}

bool KeepsLastAxis(Node reshape) {
  const Value x = reshape.operand(0);
  return x.rank() >= 2 && x.shape()[-1] == reshape.type().shape()[-1];
}

// The shape of fully_connected(x), with `outputs` channels.
Shape ResultShape(const Shape& x, int64_t outputs, bool keep_num_dims) {
  Dims dims = x.dims();
  dims.back() = outputs;
  if (keep_num_dims) return dims;
  dims.pop_back();
  return {Shape(dims).num_elements(), outputs};
}

// batch_matmul(x, w) -> fully_connected(x, wᵀ), for a constant matrix w
Rule MatMulToFullyConnected() {
  auto x = wildcard().has_dtype(DType::kFloat32), w = floats();
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Shape& shape = match[w].shape();
    const Shape matrix = {shape[-2], shape[-1]};
    if (shape.rank() < 2 || shape.rank() > match[x].rank() ||
        shape.num_elements() != matrix.num_elements() || matrix.num_elements() == 0) {
      return Decline("the constant is empty, or a batch of matrices");
    }
    if (!match[w].is_constant() && !match[w].has_one_use())
      return Decline("the weights are shared");
    GRAFT_ASSIGN_OR_RETURN(Tensor weights, eval::Reshape(*StoredConstant(match[w]), matrix));
    if (!match.root().attr("adj_y").as_bool()) {
      GRAFT_ASSIGN_OR_RETURN(weights, eval::Transpose(weights, Dims{1, 0}));
    }
    return ReplaceByOp(edit, match.root(), "tfl.fully_connected",
                       {match[x], StoredLike(edit, match[w], weights), Value()},
                       {{"keep_num_dims", match[x].rank() > 2}});
  };
  return Rule("MatMulToFullyConnected", is_op("tfl.batch_matmul")(x, w).has_attr("adj_x", false),
              rewrite, kRounding);
}

// fully_connected(reshape(x)) -> fully_connected(x), which flattens its operand anyway
Rule AbsorbReshapeBeforeFullyConnected() {
  auto x = wildcard();
  auto flat = reshape(x).shared().where("keeping the last axis", KeepsLastAxis);
  return Rule("AbsorbReshapeBeforeFullyConnected", fully_connected(flat).has_rank(2),
              [=](const Match& match, Edit& edit) {
                const Node op = match.root();
                return ReplaceByClone(edit, op, op, WithOperand(op, 0, match[x]),
                                      {{"keep_num_dims", false}});
              });
}

// reshape(fully_connected(x)) -> fully_connected(x), with `keep_num_dims` set to match, and
// reshape(fully_connected(reshape(x))) -> reshape(fully_connected(x))
Rule AbsorbReshapeAfterFullyConnected() {
  auto x = wildcard();
  auto inner = reshape(x).where("keeping the last axis", KeepsLastAxis);
  auto op = fully_connected(inner | x);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Shape& target = match.root().type().shape();
    if (!IsSettledByCount(target) || match[x].rank() < 2) return Decline("the shape is dynamic");
    const int64_t outputs = match[op].operand(1).shape()[0];
    const bool keep = match[x].rank() > 2 && ResultShape(match[x].shape(), outputs, true) == target;
    const Shape shape = ResultShape(match[x].shape(), outputs, keep);
    if (shape != target && !match.has(inner)) return Decline("the reshape does more than that");
    const Node product = CloneAs(edit, match[op], WithOperand(match[op], 0, match[x]), shape,
                                 {{"keep_num_dims", keep}});
    return Forward(edit, match.root(), Reshaped(edit, product, target));
  };
  return Rule("AbsorbReshapeAfterFullyConnected", reshape(op), rewrite);
}

// reshape(conv(x)) -> fully_connected(x), for a 1x1 kernel on a 1x1 image
Rule PointwiseConvToFullyConnected() {
  auto x = wildcard().has_dtype(DType::kFloat32).has_rank(4);
  auto w = is_constant().has_dtype(DType::kFloat32).has_rank(4);
  auto bias = wildcard();
  auto conv = is_op("tfl.conv_2d")(x, w, bias);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Shape &image = match[x].shape(), &kernel = match[w].shape();
    if (image[1] != 1 || image[2] != 1 || kernel != Shape{kernel[0], 1, 1, image[3]} ||
        match.root().type().shape() != Shape{image[0], kernel[0]} || !FusedBounds(match[conv])) {
      return Decline("it is no product of a matrix and a vector");
    }
    GRAFT_ASSIGN_OR_RETURN(const Tensor matrix,
                           eval::Reshape(match[w].tensor(), {kernel[0], kernel[3]}));
    return ReplaceByOp(edit, match.root(), "tfl.fully_connected",
                       {match[x], edit.Constant(matrix), match[bias]},
                       {{kActivation, match[conv].attr(kActivation)}});
  };
  return Rule("PointwiseConvToFullyConnected", reshape(conv), rewrite, kRounding);
}

}  // namespace

Stage LinearStage() {
  return ForTflite({MatMulToFullyConnected(), AbsorbReshapeBeforeFullyConnected(),
                    AbsorbReshapeAfterFullyConnected(), PointwiseConvToFullyConnected()});
}

}  // namespace graft::patterns::tfl
