// Rewrites of quantized arithmetic. Each keeps every bit, however the build rounds.

#include <cmath>
#include <optional>

#include "graft/eval/evaluator.h"
#include "relay/families.h"

namespace graft::patterns::relay {
namespace {

// One scale and zero point for a tensor of at most 16 bits. float32 holds every number that such a
// tensor leads to, so it does not matter in which type TVM computes.
struct Grid {
  DType dtype;
  double scale;
  double zero;

  // Of `tensor`, from operand `index` of `node` and the next.
  static std::optional<Grid> Of(Value tensor, Node node, int index) {
    const std::optional<double> scale = kit::SplatOf(node.operand(index));
    const std::optional<double> zero = kit::SplatOf(node.operand(index + 1));
    if (!IsInteger(tensor.dtype()) || BitWidth(tensor.dtype()) > 16 || !scale || !zero)
      return std::nullopt;
    const bool is_ordinary = *scale > 1e-30 && *scale < 1e30 && std::abs(*zero) <= 1 << 16;
    return is_ordinary ? std::optional(Grid{tensor.dtype(), *scale, *zero}) : std::nullopt;
  }
  static std::optional<Grid> Before(Node node) { return Of(node.operand(0), node, 1); }
  static std::optional<Grid> After(Node node) { return Of(node, node, node.num_operands() - 2); }

  // Whether every number of `other` is on this grid.
  bool Holds(const Grid& other) const {
    const auto [low, high] = kit::RangeOf({dtype, {}});
    const auto [other_low, other_high] = kit::RangeOf({other.dtype, {}});
    return scale == other.scale && low - zero <= other_low - other.zero &&
           other_high - other.zero <= high - zero;
  }

  friend bool operator==(const Grid&, const Grid&) = default;
};

// requantize(x, s, z, s, z) -> x
Rule RemoveIdentityRequantize() {
  return Rule("RemoveIdentityRequantize", is_op("qnn.requantize"),
              [](const Match& match, Edit& edit) -> Outcome {
                const Node node = match.root();
                const std::optional<Grid> before = Grid::Before(node);
                if (!before || before != Grid::After(node))
                  return Decline("it is not proved to do nothing");
                return edit.Replace(node, node.operand(0));
              });
}

// op(requantize(x, s, z, s, z2), s, z2, ...) -> op(x, s, z, ...), as from uint8 to int8
Rule SkipLosslessRequantize() {
  auto x = wildcard();
  auto scale = known_constant();
  auto zero = known_constant();
  auto inner =
      is_op("qnn.requantize")(x, scale.has_rank(0), zero.has_rank(0), wildcard(), wildcard());
  auto outer = is_op({"qnn.requantize", "qnn.dequantize"})(inner.shared(), variadic());
  return Rule("SkipLosslessRequantize", outer, [=](const Match& match, Edit& edit) -> Outcome {
    const std::optional<Grid> before = Grid::Before(match[inner]);
    const std::optional<Grid> middle = Grid::After(match[inner]);
    if (!before || !middle || !middle->Holds(*before))
      return Decline("the first step may lose values");
    const Node root = match.root();
    if (Grid::Before(root) != middle) return Decline("the second step reads another scale");
    if (root.is("qnn.requantize") && root.attr("out_dtype").as_string().empty()) {
      return Decline("the result's type would follow the operand's");
    }
    Values operands = root.operands();
    operands[0] = match[x];
    operands[2] = match[zero];
    return edit.Replace(root, edit.Clone(root, operands));
  });
}

// quantize(dequantize(x, s, z), s, z) -> x
Rule CancelDequantizeQuantize() {
  auto x = wildcard();
  auto real = is_op("qnn.dequantize")(x, variadic()).has_dtype(DType::kFloat32);
  return Rule("CancelDequantizeQuantize", is_op("qnn.quantize")(real.shared(), variadic()),
              [=](const Match& match, Edit& edit) -> Outcome {
                const std::optional<Grid> before = Grid::Before(match[real]);
                if (!before || before != Grid::After(match.root())) {
                  return Decline("the two are not proved to have one scale and zero point");
                }
                return edit.Replace(match.root(), match[x]);
              });
}

// quantize(weights, s, z) -> constant
Rule FoldQuantizedWeights() {
  return Rule("FoldQuantizedWeights", is_op("qnn.quantize")(variadic(known_constant())),
              [](const Match& match, Edit& edit) -> Outcome {
                std::vector<Tensor> operands;
                for (const Value operand : match.root().operands())
                  operands.push_back(*operand.constant());
                const absl::StatusOr<std::vector<Tensor>> results =
                    eval::Evaluate(match.root(), operands);
                if (!results.ok()) return Decline(std::string(results.status().message()));
                return edit.Replace(match.root(), edit.Constant(results->front()));
              });
}

}  // namespace

Pass SimplifyQnn() {
  return RelayPass("SimplifyQnn", 165,
                   "Quantizes bound weights, and cancels requantizations that lose nothing",
                   {FoldQuantizedWeights(), RemoveIdentityRequantize(), SkipLosslessRequantize(),
                    CancelDequantizeQuantize()});
}

}  // namespace graft::patterns::relay
