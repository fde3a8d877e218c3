// Operators that work in any layout, once their axes, amounts and masks are permuted with the data.

#ifndef GRAFT_PATTERNS_TFLITE_LAYOUT_H_
#define GRAFT_PATTERNS_TFLITE_LAYOUT_H_

#include <optional>

#include "graft/pattern/pattern.h"
#include "graft/rewrite/edit.h"
#include "tflite/permutation.h"

namespace graft::patterns::tfl {

struct Layout {
  int rank = 0;
  // The axes that the results lack, as after a reduction without `keep_dims`.
  Dims dropped = {};
  // Whether floats may round differently in another layout.
  bool rounds = false;
};

// Nothing if the operator is tied to its layout.
std::optional<Layout> LayoutOf(Node node);

// The operands that hold data, of a node with a layout. The others are constants that speak of
// axes.
Values DataOf(Node node);

// The kinds of operator that can have a layout, and those among them that can round.
NodePattern relayoutable();
NodePattern rounding_by_layout();

// Stages `node` for `data` that is transposed by `permutation`. Its results are transposed by what
// remains of that without the dropped axes.
Node Relayout(Edit& edit, Node node, ValueSpan data, const Permutation& permutation);

}  // namespace graft::patterns::tfl

#endif  // GRAFT_PATTERNS_TFLITE_LAYOUT_H_
