// The groups of operators that runtimes replace by one kernel. A rule that saved an operator there
// would hide the group, and so cost more than it gains.

#include <algorithm>
#include <string_view>

#include "graft/onnx/onnx.h"
#include "lib/onnx/meanings/meanings.h"
#include "lib/onnx/opsets.h"

namespace graft::onnx {
namespace {

// The producer of one of the first two operands that is of this type, or else null.
Node Before(Node node, std::string_view op) {
  for (int i = 0; i < 2; ++i) {
    if (const Node producer = node.operand(i).node(); producer.is(op)) return producer;
  }
  return {};
}

Node OnlyUser(Node node) {
  return node.result().has_one_use() ? (*node.result().uses().begin()).user : Node();
}

bool IsQuantized(Node node) {
  const auto is_dequantized = [](Value operand) {
    return operand.node().is("onnx.DequantizeLinear");
  };
  return node.is("onnx.QuantizeLinear") || node.is("onnx.DequantizeLinear") ||
         std::ranges::any_of(node.operands(), is_dequantized);
}

// The factors at the ends of x / 2 * (1 + erf(x / √2)), or of its form with tanh.
bool EndsGelu(Node node) {
  const Node gate = Before(Before(node, "onnx.Mul"), "onnx.Add");
  return OnlyUser(node).is("onnx.Erf") ||
         (node.is("onnx.Mul") && (Before(gate, "onnx.Erf") || Before(gate, "onnx.Tanh")));
}

// The scale and the bias after x / √v.
bool EndsNormalization(Node node) {
  const Node scaled = node.is("onnx.Add") ? Before(node, "onnx.Mul") : node;
  return scaled.is("onnx.Mul") && Before(Before(scaled, "onnx.Div"), "onnx.Sqrt");
}

// The scores of attention are divided between a product and a softmax, perhaps before a mask.
bool ScalesScores(Node node) {
  const Node next = OnlyUser(node);
  return node.is("onnx.Div") && Before(node, "onnx.MatMul") &&
         (next.is("onnx.Softmax") || OnlyUser(next).is("onnx.Softmax"));
}

}  // namespace

bool IsPinned(Node node) {
  const auto lacks = [&](std::string_view type) {
    return VersionOf(type, OpsetOf(node.graph())) == 0;
  };
  return IsQuantized(node) || ScalesScores(node) || (EndsGelu(node) && lacks("Gelu")) ||
         (EndsNormalization(node) && lacks("LayerNormalization"));
}

}  // namespace graft::onnx
