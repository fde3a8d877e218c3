// Giving the parameters of @main their values from a parameter file.

#ifndef GRAFT_LIB_RELAY_BINDING_H_
#define GRAFT_LIB_RELAY_BINDING_H_

#include <cstddef>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "graft/ir/tensor.h"
#include "lib/relay/syntax.h"

namespace graft::relay {

using Bindings = absl::flat_hash_map<const Expr*, Tensor>;

// The values of those parameters of `function` that `file` names.
absl::StatusOr<Bindings> Bind(const Expr& function, std::span<const std::byte> file);

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_BINDING_H_
