// What is known of a value before the graph runs, and how that carries through one node.
//
// Besides types, facts hold small values, wholly or in part. That is how a reshape whose target is
// computed from another value's shape gets its own. Walking a graph is left to the caller.
//
// For operators with Trait::kTakesSymbols, a dimension below kDynamic is a symbol: a size that is
// not known, but the same wherever that number stands.

#ifndef GRAFT_EVAL_FACTS_H_
#define GRAFT_EVAL_FACTS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/node.h"
#include "graft/ir/op.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft::eval {

// Results with more elements than this are not worked out.
inline constexpr int64_t kMaxFactElements = 256;

// The last symbol. It also bounds the marks of a partial value.
inline constexpr int64_t kLastSymbol = -(1 << 24);

// Whether an element of a partial value is a mark. OpCall::kUnknownElement says nothing, and those
// above it say that the element is a size: kDynamic or a symbol.
constexpr bool IsMark(int64_t element) {
  return element >= OpCall::kUnknownElement && element <= OpCall::kUnknownElement - kLastSymbol;
}
// The mark of an unknown size, and the other way round. kUnknownElement gives 0.
constexpr int64_t MarkOfSize(int64_t size) { return OpCall::kUnknownElement - size; }
constexpr int64_t SizeOfMark(int64_t mark) { return OpCall::kUnknownElement - mark; }

struct Fact {
  Type type;
  std::optional<Tensor> value = {};
  // Only without `value`: integers of which some are marks.
  std::optional<Tensor> partial_value = {};

  // The value's type, and its data if it is a constant. The handle may be null.
  static Fact Of(Value value);

  friend bool operator==(const Fact&, const Fact&) = default;
};

// A fact per result of `node`, given one per operand; those of absent operands are ignored.
//
// A shape is what the type rule makes of these operands, whatever the graph states. Quantization is
// the graph's, and so is an element type that the rule cannot tell. Fails if the operands do not
// fit, and with kUnimplemented if there is no type rule. It does not look into other graphs.
absl::StatusOr<std::vector<Fact>> InferFacts(Node node, std::span<const Fact> operands);

}  // namespace graft::eval
#pragma GCC visibility pop

#endif  // GRAFT_EVAL_FACTS_H_
