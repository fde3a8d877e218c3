// What the schema does not say about each builtin operator.

#ifndef GRAFT_LIB_TFLITE_BUILTINS_H_
#define GRAFT_LIB_TFLITE_BUILTINS_H_

#include <span>
#include <string_view>

#include "graft/ir/op.h"

namespace graft::tflite {

inline constexpr std::string_view kPrefix = "tfl.";

// A FULLY_CONNECTED with a `quant_spec` computes in a way that only those bytes describe. Under
// this name, which is not registered, no rule takes it for an ordinary one.
inline constexpr std::string_view kOpaqueDense = "tfl.fully_connected.quant_spec";

// The name of the kernel that runs the operator.
inline std::string_view KernelName(const OpDef& op) {
  return op.name == kOpaqueDense ? "tfl.fully_connected" : std::string_view(op.name);
}

struct Builtin {
  std::string_view name;
  // The name of its option table, less "Options". Empty if it has none.
  std::string_view options;
  int min_operands;
  int max_operands;
  Trait traits;
  char symbol = 0;
};

// Indexed by operator code.
std::span<const Builtin> Builtins();

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_BUILTINS_H_
