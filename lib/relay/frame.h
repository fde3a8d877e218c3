// A graph that the reader is building, and what each expression has become in it.

#ifndef GRAFT_LIB_RELAY_FRAME_H_
#define GRAFT_LIB_RELAY_FRAME_H_

#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graft/ir/graph.h"
#include "lib/relay/syntax.h"

namespace graft::relay {

// What an expression has become in one graph: values, or a function and the values it captured.
struct Item {
  std::string nesting;
  Values values;
  GraphRef function = {};

  bool is_flat_tuple() const { return nesting.size() == values.size() + 2; }
};

struct Frame {
  Graph& graph;
  absl::flat_hash_map<const Expr*, Item> items = {};

  // Whether the expression has values here. A function never has.
  bool Knows(const Expr& expr) const {
    return expr.kind != Expr::Kind::kFunction && items.contains(&expr);
  }
};

// What a function or a conditional takes from the graph around it.
struct Captures {
  std::vector<const Expr*> exprs;
  Values values;  // Each once.
};

NestedType TypeOf(const Item& item);
// The expressions whose values `expr` needs first.
std::span<const Expr* const> Arguments(const Expr& expr);
// The tuple of `fields`, which the frame must know.
Item Join(const Frame& frame, std::span<const Expr* const> fields);

// Adds an input per captured value, and makes the captured expressions known in `inner`.
Values Import(const Frame& outer, const Captures& captures, Frame& inner);
Item AddConstant(Graph& graph, const Expr& expr, Tensor tensor);
// Adds the integers without a suffix among the operands of `call`, once it knows the others.
// In arithmetic with an int64 they are int64.
void AddBareIntegers(Frame& frame, const Expr& call);
Item AddParameter(Graph& graph, const Expr& parameter, const NestedType& type);

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_FRAME_H_
