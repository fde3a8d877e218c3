#ifndef GRAFT_LIB_IR_NAMES_H_
#define GRAFT_LIB_IR_NAMES_H_

#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "graft/ir/graph.h"
#include "lib/support/strings.h"

namespace graft::internal {

// The values of a graph by name, for as long as the graph stays as it is.
class NameIndex {
 public:
  explicit NameIndex(const Graph& graph);

  bool Has(std::string_view name) const { return values_.contains(name); }
  absl::StatusOr<Value> Find(std::string_view name) const;

 private:
  std::vector<Output> outputs_;
  absl::flat_hash_map<std::string_view, Values, StringHash> values_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_IR_NAMES_H_
