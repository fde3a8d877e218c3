#ifndef GRAFT_LIB_TFLITE_SIGNATURES_H_
#define GRAFT_LIB_TFLITE_SIGNATURES_H_

#include "absl/status/status.h"
#include "graft/ir/module.h"

namespace graft::tflite {

// Makes each signature of `graph` list just its inputs and outputs. One that is new to a signature
// goes by the name of its tensor.
absl::Status RestateSignatures(Module& module, Graph& graph);

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_SIGNATURES_H_
