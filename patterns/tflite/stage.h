// What every TFLite rule assumes, checked in one place.

#ifndef GRAFT_PATTERNS_TFLITE_STAGE_H_
#define GRAFT_PATTERNS_TFLITE_STAGE_H_

#include <vector>

#include "graft/pass/pass.h"

namespace graft::patterns::tfl {

// Whether a rule of class kRounding may act upstream of an operator that quantizes floats. There,
// a change in the last bit can become a whole step, and more steps in each layer that follows.
enum class BeforeQuantizers : bool { kDecline, kAllow };

// Whether a result of `node` may reach such an operator.
bool FeedsQuantizer(const Edit& edit, Node node);

// A stage that runs `rules` until they settle. Each of them also declines a match that reads a
// variable, a use that a helper does not support, and an edit that would bloat the file. A wrong
// edit is an error, unless the file states types that contradict each other.
Stage Guarded(const std::vector<Rule>& rules,
              BeforeQuantizers before_quantizers = BeforeQuantizers::kDecline);

// For a pass whose purpose takes more constants.
Stage AllowingGrowth(Stage stage);

}  // namespace graft::patterns::tfl

#endif  // GRAFT_PATTERNS_TFLITE_STAGE_H_
