// What the reader, the writer and the operators agree on, beyond the nesting of tuples.

#ifndef GRAFT_LIB_RELAY_CONVENTIONS_H_
#define GRAFT_LIB_RELAY_CONVENTIONS_H_

#include <string>
#include <string_view>
#include <utility>

#include "graft/ir/attr.h"
#include "graft/ir/tensor.h"

namespace graft::relay {

inline constexpr const char* kCallOp = "call";
inline constexpr const char* kCallee = "callee";
inline constexpr const char* kIfOp = "if";
inline constexpr const char* kThenBranch = "then_branch";
inline constexpr const char* kElseBranch = "else_branch";

// Attributes with this prefix are not printed as such.
inline constexpr std::string_view kOwnPrefix = "graft.";
// Of a graph: it is a `def`, not an inline function.
inline constexpr std::string_view kGlobalAttr = "graft.global";
// Of a node: the reference to an attribute object that could not be decoded.
inline constexpr std::string_view kAttrObject = "graft.attrs";
// Of a module: the part of the metadata section that verbatim references point to.
inline constexpr std::string_view kKeptMetadata = "graft.metadata";

inline constexpr std::string_view kConstantKey = "relay.Constant";

// An attribute value that is not understood, and is printed back as it was.
inline Attr Verbatim(std::string text) { return Tensor::Opaque(Type(), std::move(text)); }
inline bool IsVerbatim(const Attr& attr) {
  return attr.kind() == Attr::Kind::kTensor && attr.as_tensor().is_opaque();
}

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_CONVENTIONS_H_
