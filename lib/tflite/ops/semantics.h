// What TFLite's operators compute: their type rules and kernels.

#ifndef GRAFT_LIB_TFLITE_OPS_SEMANTICS_H_
#define GRAFT_LIB_TFLITE_OPS_SEMANTICS_H_

#include "graft/ir/op.h"

namespace graft::tflite {

// Sets `infer`, `kernel` and `infer_values` by the operator's name, as far as it has them.
void AddSemantics(OpDef& op);

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_OPS_SEMANTICS_H_
