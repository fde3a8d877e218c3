// Sparse constants.
//
// The attribute `dim_metadata` has an entry per dimension, in traversal order: the size of a dense
// one, or the two integer tensors [segments, indices] of a compressed one.

#ifndef GRAFT_LIB_TFLITE_SPARSE_H_
#define GRAFT_LIB_TFLITE_SPARSE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/op.h"
#include "graft/ir/tensor.h"

namespace graft::tflite {

// The kernel of `tfl.sparse_constant`: the dense tensor, with zero bytes where nothing is stored.
absl::StatusOr<std::vector<Tensor>> Densify(const OpCall& call);

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_SPARSE_H_
