// Staging TFLite operators. Like the methods of `Edit`, these fail through `Edit::status`.

#ifndef GRAFT_PATTERNS_TFLITE_BUILDERS_H_
#define GRAFT_PATTERNS_TFLITE_BUILDERS_H_

#include <string_view>

#include "graft/rewrite/edit.h"
#include "tflite/permutation.h"
#include "tflite/window.h"

namespace graft::patterns::tfl {

Value Int32s(Edit& edit, const Dims& elements);
Value Int32s(Edit& edit, const Dims& elements, const Shape& shape);

// These give `x` itself where there is nothing to do.

// `shape` must satisfy `IsSettledByCount`.
Value Reshape(Edit& edit, Value x, const Shape& shape);
// A RESHAPE if that is enough.
Value Transpose(Edit& edit, Value x, const Permutation& permutation);
// A SLICE if that is enough, unless `strided`.
Value Slice(Edit& edit, Value x, const Window& window, bool strided = false);

// A constant with other elements, behind a DEQUANTIZE if `old` was.
Value Restore(Edit& edit, Value old, Tensor stored);

// `node` on other operands, with its result reshaped to `shape`.
Node CloneAs(Edit& edit, Node node, ValueSpan operands, const Shape& shape,
             const Attrs& changes = {});
// The operands of `node` with one of them changed.
Values WithOperand(Node node, int index, Value operand);

// Replaces `old` by a new operator of the same type.
Outcome ReplaceByOp(Edit& edit, Node old, std::string_view op, ValueSpan operands,
                    const Attrs& attrs = {});
// Replaces `old` by a copy of `node` that has the type of `old`.
Outcome ReplaceByClone(Edit& edit, Node old, Node node, ValueSpan operands,
                       const Attrs& changes = {});
// Replaces two reductions of one kind in a row by one, or declines.
Outcome ReduceOnce(Edit& edit, Node inner, Node outer);

}  // namespace graft::patterns::tfl

#endif  // GRAFT_PATTERNS_TFLITE_BUILDERS_H_
