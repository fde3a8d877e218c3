// Repetitions that the next operator would make on its own, by broadcasting.

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "generic/passes.h"

namespace graft::patterns {
namespace {

// Neighbouring positions of the flat order that are all data, or all copies.
struct Run {
  int64_t size;
  bool repeats;
  int axis = 0;
};

void Append(std::vector<Run>& runs, const Run& run) {
  if (run.size == 1) return;
  if (!runs.empty() && runs.back().repeats == run.repeats && runs.back().axis == run.axis) {
    runs.back().size *= run.size;
  } else {
    runs.push_back(run);
  }
}

Dims WithRank(const Shape& shape, size_t rank) {
  Dims dims = shape.dims();
  dims.insert(dims.begin(), rank - std::min(rank, dims.size()), 1);
  return dims;
}

// The runs of a tile's result, cut at the axes of `shape`. Nothing if a cut falls unevenly.
std::optional<std::vector<Run>> RunsOf(const Tile& tile, const Shape& shape) {
  if (shape.num_elements() <= 0 || tile.input.shape().num_elements() <= 0) return std::nullopt;
  const Dims sizes = WithRank(tile.input.shape(), tile.repeats.size());
  std::vector<Run> whole, cut;
  for (size_t i = 0; i < tile.repeats.size(); ++i) {
    Append(whole, {tile.repeats[i], true});
    Append(whole, {sizes[i], false});
  }
  auto run = whole.begin();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    for (int64_t left = shape[axis]; left > 1; run += run->size == 1) {
      if (run == whole.end()) return std::nullopt;
      const int64_t part = std::min(left, run->size);
      if (part < 1 || left % part != 0 || run->size % part != 0) return std::nullopt;
      cut.push_back({part, run->repeats, axis});
      left /= part, run->size /= part;
    }
  }
  return cut;
}

// The shape in which broadcasting spreads the tile's input to `shape`, if there is one.
std::optional<Dims> Unspread(const Tile& tile, const Shape& shape, bool is_reshaped) {
  if (!is_reshaped) {
    const Dims sizes = WithRank(tile.input.shape(), tile.repeats.size());
    const auto spreads = [](int64_t times, int64_t size) { return times == 1 || size == 1; };
    return std::ranges::equal(tile.repeats, sizes, spreads) ? std::optional(sizes) : std::nullopt;
  }
  const auto runs = RunsOf(tile, shape);
  if (!runs) return std::nullopt;
  Dims dims = shape.dims();
  for (const Run& run : *runs) {
    if (run.size != shape[run.axis]) return std::nullopt;
    if (run.repeats) dims[run.axis] = 1;
  }
  return dims;
}

// One operand of an operator that broadcasts all but its last `fixed` axes.
struct Site {
  Node op;
  Value grown;
  Value other;
  int fixed;

  Node With(Edit& edit, Value x, Value y, const Shape& shape) const {
    const bool is_left = op.operand(0) == grown;
    return CloneAs(edit, op, {is_left ? x : y, is_left ? y : x}, shape);
  }
  Dims Batch(const Shape& shape) const {
    return {shape.dims().begin(), shape.dims().end() - fixed};
  }
  Dims Join(Dims batch, const Shape& shape) const {
    batch.insert(batch.end(), shape.dims().end() - fixed, shape.dims().end());
    return batch;
  }
};

// op(grown, y) -> op(x, y), with x in the shape `dims`
Outcome Narrow(Edit& edit, const Site& site, Value x, const Dims& dims) {
  const Shape &full = site.grown.shape(), &other = site.other.shape();
  const auto wanted = Broadcast(site.Batch(full), site.Batch(other));
  const auto serves = [&](const Shape& shape) {
    return shape.rank() >= site.fixed && site.Join({}, shape) == site.Join({}, full) &&
           Broadcast(site.Batch(shape), site.Batch(other)) == wanted;
  };
  const bool is_as_it_is = WithRank(x.shape(), dims.size()) == dims && serves(x.shape());
  if (!wanted || !serves(dims)) return Decline("the other operand does not have the full shape");
  if (wanted->rank() + site.fixed > kCommonRank) return Decline("kernels may not broadcast this");
  if (is_as_it_is && x.type().is_quantized() && other.num_elements() == 1 &&
      other.rank() > x.rank()) {
    return Decline("a runtime can merge a single number into a table, and lose its rank");
  }
  const Value small = is_as_it_is ? x : Reshaped(edit, x, dims);
  return edit.Replace(site.op, site.With(edit, small, site.other, site.op.type().shape()));
}

// op(reshape(tile(reshape(x))), y) -> reshape(op(reshape(x), reshape(y))), where an axis holds both
// data and copies, as in attention with grouped queries
Outcome Regroup(Edit& edit, const Site& site, const Tile& tile) {
  const Shape &full = site.grown.shape(), &result = site.op.type().shape();
  const auto runs = RunsOf(tile, full);
  if (!runs || !site.other.shape().is_static() || !result.is_static() ||
      site.Batch(site.other.shape()) != site.Batch(full)) {
    return Decline("the other operand does not have the full shape");
  }
  if (!As<Reshape>(tile.input.node()) || !tile.input.has_one_use() || IsPerChannel(site.other)) {
    return Decline("it would take more operators");
  }
  std::vector<Run> batch;
  for (const Run& run : *runs) {
    if (run.axis < full.rank() - site.fixed) Append(batch, {run.size, run.repeats});
    if (run.axis >= full.rank() - site.fixed && run.repeats)
      return Decline("it repeats within a matrix");
  }
  if (std::ssize(batch) + site.fixed > kCommonRank)
    return Decline("kernels may not broadcast this");
  Dims all, data;
  for (const Run& run : batch) all.push_back(run.size), data.push_back(run.repeats ? 1 : run.size);
  const Value x = Reshaped(edit, tile.input.node().operand(0), site.Join(data, full));
  const Value y = Reshaped(edit, site.other, site.Join(all, site.other.shape()));
  return edit.Replace(site.op,
                      Reshaped(edit, site.With(edit, x, y, site.Join(all, result)), result));
}

bool OnlyAddsLeadingOnes(Node node) {
  const Shape &from = node.operand(0).shape(), &to = node.type().shape();
  return from.rank() < to.rank() && to[0] == 1 && IsSettledByCount(from) &&
         WithRank(from, to.rank()) == to.dims() && As<Reshape>(node);
}

bool HasBroadcastingKernels(Value x) {
  return IsFloat32(x) || x.dtype() == DType::kInt32 || x.dtype() == DType::kBool ||
         IsQuantizedByte(x);
}

// With its operands in either order. Some formats let the same operator take a third.
OpPattern OfTwo(const OpPattern& op) {
  const auto has_two = [](Node node) { return node.num_operands() == 2; };
  return OpPattern(op.commutative().where("of two operands", has_two).term());
}

Rule RemoveBroadcast(std::string name, const OpPattern& op, int fixed, RuleOptions options) {
  auto x = wildcard(), y = wildcard();
  auto copies = tile(x);
  auto regrouped = reshape(copies);
  auto raised = op_for<Reshape>()(x).where("a broadcast", OnlyAddsLeadingOnes);
  auto grown = copies | regrouped | raised;
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Site site = {match.root(), match[grown], match[y], fixed};
    if (site.other == site.grown || std::min(site.other.rank(), site.grown.rank()) < fixed) {
      return Decline("the other operand is the same, or of an unknown rank");
    }
    if (!HasBroadcastingKernels(match[x])) return Decline("kernels may not broadcast this");
    if (match.has(raised)) {
      if (site.other.rank() < site.grown.rank() || match[x].rank() < fixed)
        return Decline("the reshape is needed");
      return Narrow(edit, site, match[x], site.grown.shape().dims());
    }
    const auto dims = Unspread(match[copies], site.grown.shape(), match.has(regrouped));
    if (dims) return Narrow(edit, site, match[x], *dims);
    return match.has(regrouped) ? Regroup(edit, site, match[copies])
                                : Decline("it is no broadcast");
  };
  return {std::move(name), op(grown, y), rewrite, options};
}

}  // namespace

OpPattern broadcasting() {
  return OfTwo(op_for<Arithmetic>({kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum, kPower,
                                   kSquaredDifference, kAnd, kOr, kEqual, kNotEqual, kLess,
                                   kLessEqual, kGreater, kGreaterEqual}));
}

// op(tile(x), y) -> op(x, y), where the operator broadcasts x just so
Rule RemoveExplicitBroadcast() {
  return RemoveBroadcast("RemoveExplicitBroadcast", broadcasting(), 0, {});
}

// matmul(tile(x), y) -> matmul(x, y), where only batches are repeated
Rule RemoveBroadcastBeforeMatMul() {
  const auto is_product = [](Node node) { return IsFloat32(node) && As<MatMul>(node); };
  const OpPattern product(OfTwo(op_for<MatMul>()).where("a float32 product", is_product).term());
  return RemoveBroadcast("RemoveBroadcastBeforeMatMul", product, 2, kRounding);
}

}  // namespace graft::patterns
