// What the operators mean, and how each opset spells a meaning.

#ifndef GRAFT_LIB_ONNX_MEANINGS_MEANINGS_H_
#define GRAFT_LIB_ONNX_MEANINGS_MEANINGS_H_

#include <string_view>
#include <utility>

#include "graft/meaning/kit.h"
#include "lib/meaning/definitions.h"

namespace graft::onnx {

void DefineArithmetic(internal::Definitions& all);
void DefineLayers(internal::Definitions& all);
void DefineMoves(internal::Definitions& all);
void SketchUse(Sketch& sketch);
bool IsPinned(Node node);

// Whether the opset of the edit's graph has the operator.
bool Has(const Edit& edit, std::string_view type);

using Lists = std::initializer_list<std::pair<std::string_view, Dims>>;
// Stages an operator with lists of integers that are attributes or operands, as the opset has them.
// Null if it lacks the operator.
Value StageOp(Edit& edit, std::string_view type, Values operands, Attrs attrs = {},
              Lists lists = {});

// The floats that every runtime computes with.
inline bool IsCommonFloat(Value value) {
  return value.dtype() == DType::kFloat32 || value.dtype() == DType::kFloat16;
}

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_MEANINGS_MEANINGS_H_
