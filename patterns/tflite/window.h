// One form for the parts of a tensor that slices and gathers select, whatever their masks and
// negative indices.

#ifndef GRAFT_PATTERNS_TFLITE_WINDOW_H_
#define GRAFT_PATTERNS_TFLITE_WINDOW_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "graft/ir/node.h"

namespace graft::patterns::tfl {

// `size` positions along one axis. An axis of unknown size can only be taken whole.
struct Range {
  int64_t begin = 0;
  int64_t size = kDynamic;
  int64_t step = 1;
  bool dropped = false;  // The axis is missing from the result.

  bool covers(int64_t extent) const { return begin == 0 && size == extent; }
};

// A range per axis of the operand.
using Window = std::vector<Range>;

Window WholeWindow(const Shape& shape);
// What a SLICE or STRIDED_SLICE selects. Nothing unless that is constant, forward and not empty.
std::optional<Window> WindowOf(Node node);

struct Selection {
  int64_t axis = 0;
  Dims indices;
};

// What a GATHER selects. Nothing unless its indices are a constant list, all in range.
std::optional<Selection> SelectionOf(Node node);

}  // namespace graft::patterns::tfl

#endif  // GRAFT_PATTERNS_TFLITE_WINDOW_H_
