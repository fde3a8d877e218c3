// Relay text as parsed: expressions that point to each other, with every name resolved.
//
// A `%N` or a `let` variable is the very expression that it names, so this is a DAG, except that a
// function may call itself.

#ifndef GRAFT_LIB_RELAY_SYNTAX_H_
#define GRAFT_LIB_RELAY_SYNTAX_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/attr.h"
#include "graft/ir/node.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"
#include "lib/relay/cursor.h"

namespace graft::relay {

struct NestedType {
  std::string nesting;
  std::vector<Type> leaves;
};

struct Expr;

struct Body {
  // The calls and conditionals that statements name, in the order of the text.
  std::vector<const Expr*> statements;
  const Expr* result = nullptr;
};

struct Expr {
  enum class Kind : uint8_t {
    kParameter,
    kConstant,
    kTuple,
    kProjection,
    kOperator,
    kCall,
    kIf,
    kFunction,
  };

  Kind kind = Kind::kTuple;
  // Of a function: it is a `def`.
  bool is_global = false;
  // Of a constant: it is an int32 only for want of a suffix, which TVM did not print before 0.9.
  bool is_bare_integer = false;
  size_t offset = 0;
  std::string_view op;
  // Of a parameter or a `def`, or that of the `let` variable which stands for the expression.
  std::string_view name;
  // A call's callee comes first. Those of a function are its parameters.
  std::vector<const Expr*> operands;
  Attrs attrs;
  Tensor tensor;
  // The field that a projection takes.
  size_t field = 0;
  // One more than the last field that any projection takes from this expression.
  size_t fields_used = 0;
  // As the text states it. That of a function is its result's.
  std::optional<NestedType> type;
  Span span;
  // A function's body, or the branches of a conditional. None for a `def` that cannot be read.
  std::vector<Body> bodies;
};

struct Definition {
  const Expr* function = nullptr;
  Fault fault;  // Why it cannot be read.
};

struct Program {
  std::deque<Expr> exprs;
  // In the order of the text. A bare function or expression is "main".
  std::vector<Definition> definitions;
  std::string kept_metadata;
};

// The program views `text`.
absl::StatusOr<Program> Parse(std::string_view text);

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_SYNTAX_H_
