// Replacing a value by one that the graph already has.

#ifndef GRAFT_PATTERNS_GENERIC_FORWARD_H_
#define GRAFT_PATTERNS_GENERIC_FORWARD_H_

#include <string_view>

#include "graft/rewrite/edit.h"

namespace graft::patterns {

inline constexpr std::string_view kKeepsOutputApart =
    "the operator keeps an output apart from an input or another output";

inline bool IsInterface(Value value) { return value.is_input() || value.is_output(); }

// Gives the users of `old` the value `same`, which holds the same elements. Declines where that
// would make one value carry two names of the interface, as a file needs a copy for that.
inline Outcome Forward(Edit& edit, Value old, Value same) {
  if (!SameElements(old.type(), same.type())) return Decline("the quantization differs");
  if (!Unify(old.shape(), same.shape())) return Decline("the stated shapes differ");
  if (old.is_output() && IsInterface(same)) return Decline(kKeepsOutputApart);
  return edit.Replace(old, same);
}

// Whether the number of elements settles every dimension: at most one is unknown, and none is 0.
inline bool IsSettledByCount(const Shape& shape) {
  int unknown = 0;
  for (const int64_t size : shape.dims()) {
    if (size == 0) return false;
    unknown += size == kDynamic;
  }
  return shape.has_rank() && unknown <= 1;
}

}  // namespace graft::patterns

#endif  // GRAFT_PATTERNS_GENERIC_FORWARD_H_
