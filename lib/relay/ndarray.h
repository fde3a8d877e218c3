// TVM's binary form of a tensor, and parameter files, which are lists of them.

#ifndef GRAFT_LIB_RELAY_NDARRAY_H_
#define GRAFT_LIB_RELAY_NDARRAY_H_

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/tensor.h"

namespace graft::relay {

// Takes one array off the front of `bytes`.
absl::StatusOr<Tensor> ReadArray(std::span<const std::byte>& bytes);
absl::StatusOr<std::string> WriteArray(const Tensor& tensor);

struct Parameter {
  std::string name;
  Tensor tensor;
};
absl::StatusOr<std::vector<Parameter>> ReadParameters(std::span<const std::byte> file);

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_NDARRAY_H_
