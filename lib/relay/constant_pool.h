// The constants that the writer cannot print in place, and the metadata section that holds them.

#ifndef GRAFT_LIB_RELAY_CONSTANT_POOL_H_
#define GRAFT_LIB_RELAY_CONSTANT_POOL_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "graft/ir/module.h"
#include "graft/ir/node.h"
#include "graft/ir/tensor.h"

namespace graft::relay {

// An opaque constant keeps its reference, which still points into the metadata of the module that
// the text was printed from. The others are numbered around those, in order of first use.
class ConstantPool {
 public:
  explicit ConstantPool(const Module& module);

  // A literal if there is one, and otherwise a reference.
  std::string Spell(Value constant);
  std::string Refer(Value constant);
  std::string Refer(const Tensor& tensor);

  // Empty if nothing needs one.
  absl::StatusOr<std::string> MetadataSection() const;

 private:
  struct Entry {
    Tensor tensor;
    std::string reference;  // Empty until it is needed.
  };

  void Reserve(const Attr& attr);

  const Module& module_;
  absl::flat_hash_set<std::string> reserved_;
  absl::flat_hash_map<Value, Entry> constants_;
  std::vector<Tensor> tensors_;
};

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_CONSTANT_POOL_H_
