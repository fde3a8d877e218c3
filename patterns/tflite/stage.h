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
// variable, and an edit that does not fit the types which the file states.
Stage Guarded(const std::vector<Rule>& rules,
              BeforeQuantizers before_quantizers = BeforeQuantizers::kDecline);

}  // namespace graft::patterns::tfl

#endif  // GRAFT_PATTERNS_TFLITE_STAGE_H_
