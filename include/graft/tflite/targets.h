// What the two TFLite runtimes accept. docs/targets.md says which versions, and how it is tested.
//
// A use that a runtime loads and computes wrongly counts as refused. Custom operators are accepted,
// since an application brings their kernels.

#ifndef GRAFT_TFLITE_TARGETS_H_
#define GRAFT_TFLITE_TARGETS_H_

#include "graft/rewrite/target.h"

#pragma GCC visibility push(default)
namespace graft::tflite {

const Target& LiteRtTarget();  // "litert": the builtin kernels, with or without XNNPACK.
const Target& MicroTarget();   // "micro": the portable kernels of TFLite Micro.

}  // namespace graft::tflite
#pragma GCC visibility pop

#endif  // GRAFT_TFLITE_TARGETS_H_
