// Mistakes that a rule can make and no type rule sees.

#ifndef GRAFT_LIB_TFLITE_CHECKS_H_
#define GRAFT_LIB_TFLITE_CHECKS_H_

#include "graft/ir/op.h"
#include "lib/tflite/options.h"

namespace graft::tflite {

// Sets `check` and `is_attr_name` of a builtin operator.
void AddChecks(OptionTable options, OpDef& op);

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_CHECKS_H_
