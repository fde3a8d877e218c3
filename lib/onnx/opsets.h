// Which standard operators an opset has, and how operators are named.

#ifndef GRAFT_LIB_ONNX_OPSETS_H_
#define GRAFT_LIB_ONNX_OPSETS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "graft/ir/module.h"
#include "graft/ir/op.h"

namespace graft::onnx {

inline constexpr std::string_view kPrefix = "onnx.";
// Stands before the type of an operator whose version is not known here, which keeps it opaque.
inline constexpr std::string_view kStandardDomain = "ai.onnx";
// Of the functions that partitioning makes.
inline constexpr std::string_view kPartitionDomain = "graft";
inline constexpr std::string_view kCall = "onnx.call";
inline constexpr std::string_view kSparse = "onnx.sparse";

inline constexpr int64_t kFirstOpset = 7;
inline constexpr int64_t kLastOpset = 29;

// The module may be null.
int64_t OpsetOf(const Module* module);

// Without the prefix, in alphabetical order.
std::vector<std::string_view> StandardOperators();
bool IsStandard(std::string_view type);
// The opset in which the operator last changed, as seen from `opset`. 0 if that lacks it, or has it
// in a form from before kFirstOpset.
int64_t VersionOf(std::string_view type, int64_t opset);

// An attribute that became an operand.
struct Move {
  std::string_view type;
  std::string_view attr;
  int operand;
  int64_t since;
};
// Null if there is none.
const Move* FindMove(std::string_view type, std::string_view attr);

// Whether the module's opset has this standard operator, in the form that the call gives it.
absl::Status CheckAgainstOpset(const OpCall& call);

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_OPSETS_H_
