#include "generic/passes.h"
#include "lists.h"

namespace graft::patterns {

std::vector<Pass> GenericPasses() {
  return {
      DeadCodeElimination(),
      ConstantPropagation(),
      ConvertShapeToConstant(),
      RemoveUnusedReshapeShape(),
      ShapeInference(),
      RemoveDuplicateConstants(),
      InsertDuplicateConstants(),
      KeepConstantTensors(),
      KeepVariableTensors(),
      CommonSubexpressionElimination(),
      RefineShapes(),
      ConvertUint8ToInt8(),
      InlineConstantBranches(),
      RemoveRedundantReshapes(),
  };
}

}  // namespace graft::patterns
