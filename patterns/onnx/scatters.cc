// An assignment to a slice, which exporters spell as a ScatterND with a tuple for each element. The
// tuples are computed, and as constants they would bloat the file.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "graft/eval/evaluator.h"
#include "onnx/families.h"

namespace graft::patterns::ox {
namespace {

constexpr int kMostLevels = 4, kMostOperands = 8;
constexpr eval::Limits kIndexLimits = {.max_result_bytes = int64_t{32} << 20, .max_work = 1e8};

// What a few levels of operators that only move data make of constants.
// NOLINTNEXTLINE(misc-no-recursion): bounded by `levels`.
std::optional<Tensor> Computed(Value value, int levels) {
  if (value.constant() != nullptr) return *value.constant();
  const Node node = value.node();
  if (levels == 0 || !node.has(Trait::kMovesData) || node.num_operands() > kMostOperands)
    return std::nullopt;
  std::vector<Tensor> operands;
  for (const Value operand : node.operands()) {
    const std::optional<Tensor> known = Computed(operand, levels - 1);
    if (!known) return std::nullopt;
    operands.push_back(*known);
  }
  const absl::StatusOr<std::vector<Tensor>> results = eval::Evaluate(node, operands, kIndexLimits);
  return results.ok() ? std::optional((*results)[value.result_index()]) : std::nullopt;
}

// The tuples without their last coordinate, if that only counts through its axis of `data`.
std::optional<Tensor> Shortened(const Tensor& tuples, const Shape& data) {
  Dims dims = tuples.shape().dims();
  const int64_t depth = tuples.shape()[-1], size = tuples.shape()[-2];
  const std::span<const int64_t> all = tuples.elements<int64_t>();
  if (depth < 2 || all.empty() || size != data[depth - 1] || size == kDynamic) return std::nullopt;
  std::vector<int64_t> shorter;
  for (int64_t i = 0; i < std::ssize(all) / depth; ++i) {
    const std::span<const int64_t> start = all.subspan(i * depth, depth - 1);
    if (i % size == 0) shorter.insert(shorter.end(), start.begin(), start.end());
    if (all[((i + 1) * depth) - 1] != i % size ||
        !std::ranges::equal(start, std::span(shorter).last(depth - 1)))
      return std::nullopt;
  }
  dims.pop_back();
  dims.back() = depth - 1;
  return Tensor::Of(dims, std::move(shorter));
}

// x[i, j, 0...n] = u -> x[i, j] = u
Rule ScatterWholeRows() {
  auto x = wildcard(), indices = wildcard().has_static_shape();
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    std::optional<Tensor> tuples = Computed(match[indices], kMostLevels);
    if (tuples) tuples = Shortened(*tuples, match[x].shape());
    if (!tuples) return Decline("its indices are not known to fill whole rows");
    while (const std::optional<Tensor> shorter = Shortened(*tuples, match[x].shape()))
      tuples = shorter;
    return ReplaceByClone(edit, match.root(), match.root(),
                          WithOperand(match.root(), 1, edit.Constant(*tuples)));
  };
  return {"ScatterWholeRows", is_op("onnx.ScatterND")(x, indices, wildcard()), rewrite};
}

}  // namespace

Stage ScatterStage() { return ForOnnx({ScatterWholeRows()}); }

}  // namespace graft::patterns::ox
