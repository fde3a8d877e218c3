// Sizes that are not known, but known to be equal.
//
// Each unknown dimension of an input gets a symbol of its own, whatever name its file gives it, and
// so does each one that a type rule cannot trace back to its operands.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "generic/passes.h"
#include "graft/eval/facts.h"
#include "graft/patterns/generic.h"

namespace graft::patterns {
namespace {

// The facts of one graph as it was when a rule first asked. Rewrites keep them true.
class Symbols {
 public:
  eval::Fact Of(Value value) {
    if (facts_.empty()) Walk(value.graph());
    return Find(value);
  }

 private:
  void Walk(const Graph& graph) {
    facts_.resize(graph.id_limit());
    for (const Value input : graph.inputs()) Add(input, {input.type()});
    std::vector<eval::Fact> operands;
    for (const Node node : graph.operators()) {
      std::vector<eval::Fact> results;
      if (node.has(Trait::kTakesSymbols)) {
        operands.clear();
        for (const Value operand : node.operands()) operands.push_back(Find(operand));
        results = eval::InferFacts(node, operands).value_or(std::move(results));
      }
      results.resize(node.num_results());
      for (int i = 0; i < node.num_results(); ++i) Add(node.result(i), std::move(results[i]));
    }
  }

  eval::Fact Find(Value value) const {
    const bool is_known = value && value.id() < facts_.size() && facts_[value.id()].first == value;
    return is_known ? facts_[value.id()].second : eval::Fact::Of(value);
  }

  void Add(Value value, eval::Fact fact) {
    const Shape& stated = value.shape();
    if (!fact.type.shape().has_rank()) fact.type = value.type();
    Dims dims = fact.type.shape().dims();
    for (int axis = 0; axis < std::ssize(dims); ++axis) {
      if (dims[axis] < 0 && stated[axis] >= 0) dims[axis] = stated[axis];
      if (dims[axis] == kDynamic) dims[axis] = NewSymbol();
    }
    if (!dims.empty()) fact.type = fact.type.WithShape(dims);
    if (fact.partial_value) {
      Dims elements = *fact.partial_value->ToDims();
      for (int64_t& element : elements) {
        if (element == eval::MarkOfSize(kDynamic)) element = eval::MarkOfSize(NewSymbol());
      }
      fact.partial_value = Tensor::FromInts(fact.partial_value->type(), elements);
    }
    facts_[value.id()] = {value, std::move(fact)};
  }

  int64_t NewSymbol() { return last_ == eval::kLastSymbol ? kDynamic : --last_; }

  std::vector<std::pair<Value, eval::Fact>> facts_;  // By id.
  int64_t last_ = kDynamic;
};

bool IsTraced(const Shape& shape) {
  return shape.has_rank() && std::ranges::count(shape.dims(), kDynamic) == 0;
}

bool HaveSameSizes(const Edit& edit, Value a, Value b) {
  const Shape shape = SymbolicFactOf(edit, a).type.shape();
  return IsTraced(shape) && shape == SymbolicFactOf(edit, b).type.shape();
}

// A repetition, whose counts need not be known.
NodePattern spread(const Pattern& x) {
  return op_for<Tile>()(x).where("traced",
                                 [](Node node) { return node.has(Trait::kTakesSymbols); });
}

struct HashTensor {
  size_t operator()(const Tensor& tensor) const { return tensor.Hash(); }
};

// shape(f(x))[0] -> shape(x)[0], and any other sizes that were computed before
Rule ReuseEarlierSizes() {
  const auto rewrite = [](const Match& match, Edit& edit) -> Outcome {
    const Value value = match.root();
    const std::optional<Tensor> sizes = SymbolicFactOf(edit, value).partial_value;
    const auto is_vague = [](int64_t x) {
      return eval::IsMark(x) && eval::SizeOfMark(x) >= kDynamic;
    };
    if (!sizes || std::ranges::any_of(*sizes->ToDims(), is_vague))
      return Decline("not every element is known to be some size");
    Value& earlier = StateOfGraph<absl::flat_hash_map<Tensor, Value, HashTensor>>(edit)[*sizes];
    if (earlier.is_alive() && earlier != value) return Forward(edit, value, earlier);
    earlier = value;
    return Decline("it is the first of its kind");
  };
  const auto integers = is_op(Trait::kTakesSymbols).has_dtype({DType::kInt32, DType::kInt64});
  return {"ReuseEarlierSizes", integers, rewrite};
}

// reshape(x), reshape(reshape(x)) and broadcast(x) -> x, where every size stays
Rule RemoveIdleResize() {
  auto x = wildcard();
  auto regroup = is_op(Trait::kReshapes | Trait::kTakesSymbols);
  auto resize =
      regroup(x, variadic()) | regroup(regroup(x, variadic()).shared(), variadic()) | spread(x);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    if (!HaveSameSizes(edit, match.root(), match[x])) return Decline("a size may change");
    return Forward(edit, match.root(), match[x]);
  };
  return {"RemoveIdleResize", resize, rewrite};
}

// op(broadcast(x), y) -> op(x, y), where y has the sizes that x gains
Rule RemoveBroadcastBySizes() {
  auto x = wildcard(), y = wildcard();
  auto grown = spread(x).shared();
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const auto shape_of = [&](Value value) { return SymbolicFactOf(edit, value).type.shape(); };
    const Node root = match.root();
    const Shape small = shape_of(match[x]), full = shape_of(match[grown]), result = shape_of(root);
    if (!IsTraced(result) || !IsTraced(full) || Broadcast(small, full) != full ||
        Broadcast(small, shape_of(match[y])) != result || match[y] == match[grown].result()) {
      return Decline("the other operand may not have those sizes");
    }
    const int side = root.operand(0) == match[y] ? 1 : 0;
    return ReplaceByClone(edit, root, root, WithOperand(root, side, match[x]));
  };
  return {"RemoveBroadcastBySizes", broadcasting()(grown, y), rewrite};
}

}  // namespace

eval::Fact SymbolicFactOf(const Edit& edit, Value value) {
  return value ? StateOfGraph<Symbols>(edit).Of(value) : eval::Fact();
}

Stage SymbolStage() {
  Stage stage = Guarded({ReuseEarlierSizes(), RemoveIdleResize(), RemoveBroadcastBySizes()});
  stage.needs_root = is_op(Trait::kTakesSymbols);
  stage.repeat = Repeat::kOnce;
  return stage;
}

}  // namespace graft::patterns
