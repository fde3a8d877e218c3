#ifndef GRAFT_LIB_IR_BY_OPERATOR_H_
#define GRAFT_LIB_IR_BY_OPERATOR_H_

#include <array>
#include <cstddef>
#include <vector>

#include "graft/ir/op.h"
#include "lib/ir/op_table.h"

namespace graft::internal {

// A `T` for each kind of operator in one graph, found without hashing.
template <typename T>
class ByOperator {
 public:
  // The definition must be that of a node in the graph.
  T& operator[](const OpDef& op) {
    const OpId id = static_cast<const OpEntry&>(op).id;
    std::vector<T>& items = items_[id / kFirstOpaqueOp];
    const size_t index = id % kFirstOpaqueOp;
    if (index >= items.size()) items.resize(index + 1);
    return items[index];
  }

 private:
  std::array<std::vector<T>, 2> items_;  // Registered ones, and opaque ones.
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_IR_BY_OPERATOR_H_
