// Moving transposes through whole regions of operators that work in any layout.
//
// A region is a connected set of such operators. Switching it to another layout puts a transpose on
// each value that enters or leaves it, and those cancel against the transposes that were there. The
// switch is one edit. It is made only if it leaves no more operators and no more transposed bytes,
// and less of one of them, so it cannot go on for ever. A sweep looks at each operator once.

#ifndef GRAFT_PATTERNS_TFLITE_REGIONS_H_
#define GRAFT_PATTERNS_TFLITE_REGIONS_H_

#include <vector>

#include "graft/pass/pass.h"

namespace graft::patterns::tfl {

// One sweep for each way of choosing a region.
std::vector<Stage> RegionStages();

}  // namespace graft::patterns::tfl

#endif  // GRAFT_PATTERNS_TFLITE_REGIONS_H_
