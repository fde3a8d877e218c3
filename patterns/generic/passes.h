// The passes that work from the definitions of operators, and so serve every dialect.

#ifndef GRAFT_PATTERNS_GENERIC_PASSES_H_
#define GRAFT_PATTERNS_GENERIC_PASSES_H_

#include "graft/pass/pass.h"

namespace graft::patterns {

Pass CommonSubexpressionElimination();
Pass ConstantPropagation();
Pass ConvertShapeToConstant();
Pass ConvertUint8ToInt8();  // For TFLite only.
Pass DeadCodeElimination();
Pass InlineConstantBranches();
Pass InsertDuplicateConstants();
Pass KeepConstantTensors();
Pass KeepVariableTensors();
Pass RefineShapes();
Pass RemoveDuplicateConstants();
Pass RemoveRedundantReshapes();
Pass RemoveUnusedReshapeShape();
Pass ShapeInference();

}  // namespace graft::patterns

#endif  // GRAFT_PATTERNS_GENERIC_PASSES_H_
