// Staging what many rules need, in any dialect. Like `Build`, these fail through the edit.

#ifndef GRAFT_MEANING_BUILDERS_H_
#define GRAFT_MEANING_BUILDERS_H_

#include <optional>
#include <string_view>

#include "graft/meaning/meanings.h"
#include "graft/rewrite/edit.h"

#pragma GCC visibility push(default)
namespace graft::kit {

// These give `x` itself where there is nothing to do.
Value Reshaped(Edit& edit, Value x, const Shape& shape);
// A constant is reshaped at once.
Value ReshapedOrFolded(Edit& edit, Value x, const Shape& shape);
// A reshape if that is enough.
Value Transposed(Edit& edit, Value x, const Permutation& permutation);
Value Sliced(Edit& edit, const Slice& slice);
// `size` positions from `begin` on, along one axis. A constant is cut at once.
Value SlicedAlong(Edit& edit, Value x, int64_t axis, int64_t begin, int64_t size);
// The ranges that take everything.
Ranges WholeRanges(const Shape& shape);

// A constant with other elements, decompressed as `old` is.
Value StoredLike(Edit& edit, Value old, Tensor stored);
// Zeros for each output. With quantized operands, they are integers with the products of the
// scales.
Value ZeroBias(Edit& edit, Value input, Value weights, int64_t outputs);

// `node` on other operands, with a result of this shape.
Node CloneAs(Edit& edit, Node node, ValueSpan operands, const Shape& shape,
             const Attrs& changes = {});
// The operands of `node` with one of them changed.
Values WithOperand(Node node, int index, Value operand);
// A node that only moves data, on another input of the same shape.
Value MoveAgain(Edit& edit, Node move, Value input);

// Whether `same` in the place of `old` would carry two names of the interface, which costs a copy,
// or make an output of compressed weights, which a delegate may unpack for itself and never write.
bool JoinsInterface(Value old, Value same);
// Gives the users of `old` the value `same`, which holds the same elements. It declines if the
// types differ, or that joins the interface.
Outcome Forward(Edit& edit, Value old, Value same, std::optional<Exactness> exactness = {});
// Replace `old` by a new operator, or by a copy of `node`, that has the type of `old`.
Outcome ReplaceByOp(Edit& edit, Node old, std::string_view op, ValueSpan operands,
                    const Attrs& attrs = {});
Outcome ReplaceByClone(Edit& edit, Node old, Node node, ValueSpan operands,
                       const Attrs& changes = {});

// One reduction for two in a row, or nothing if they differ.
std::optional<Reduce> Compose(const Reduce& first, const Reduce& next);

// Nothing if the operator is tied to its layout.
std::optional<AnyLayout> LayoutOf(Node node);
// That of an elementwise operator, for a dialect's reader to start from.
std::optional<AnyLayout> ElementwiseLayout(Node node);
// Stages what `LayoutOf` read, with the inputs and the permutation that it has now.
Node Relayout(Edit& edit, const AnyLayout& layout);
// For a dialect's builder: a copy of the node, with the types of its results permuted.
Node ClonePermuted(Edit& edit, const AnyLayout& layout, ValueSpan operands,
                   const Attrs& changes = {});

}  // namespace graft::kit
#pragma GCC visibility pop

#endif  // GRAFT_MEANING_BUILDERS_H_
