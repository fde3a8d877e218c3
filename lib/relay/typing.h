// The attributes and result types of an operator's call, from its type rule and from the text.

#ifndef GRAFT_LIB_RELAY_TYPING_H_
#define GRAFT_LIB_RELAY_TYPING_H_

#include "absl/status/statusor.h"
#include "graft/ir/attr.h"
#include "graft/ir/node.h"
#include "graft/ir/op.h"
#include "lib/relay/syntax.h"

namespace graft::relay {

// The type that was worked out, completed by the one that the text states. TVM ignores comments, so
// after an edit by hand they can be stale: they only fill in a type that is not otherwise known.
NestedType Completed(NestedType inferred, const std::optional<NestedType>& stated);

// `op` is null for an unknown operator. `attrs` starts as those of `call`, and is normalized.
absl::StatusOr<NestedType> TypeOfCall(const OpDef* op, const Expr& call, ValueSpan operands,
                                      Attrs& attrs);

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_TYPING_H_
