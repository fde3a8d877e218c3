// Patterns that let a TFLite rule look like its equation. Each carries the guards that its
// operator always needs.

#ifndef GRAFT_PATTERNS_TFLITE_SYNTAX_H_
#define GRAFT_PATTERNS_TFLITE_SYNTAX_H_

#include <string_view>

#include "graft/pattern/pattern.h"

namespace graft::patterns::tfl {

// A float32 constant, which may be stored as float16. A match then covers its DEQUANTIZE.
ValuePattern floats();
// The same with one element.
ValuePattern scalar();
// The same, equal to `value`. If float32 cannot hold that, it need only be near, and a rule that
// uses it is not exact.
ValuePattern scalar(double value);

// Float32 arithmetic without a fused activation.
NodePattern add(const Pattern& a, const Pattern& b);
NodePattern sub(const Pattern& a, const Pattern& b);
NodePattern mul(const Pattern& a, const Pattern& b);
NodePattern divide(const Pattern& a, const Pattern& b);
NodePattern unary(std::string_view op, const Pattern& x);
// -x and x², in each of their spellings.
NodePattern negated(const Pattern& x);
NodePattern squared(const Pattern& x);

// `op` on `x` and any further operands, with the element type and quantization of `x`.
NodePattern moves(const OpPattern& op, const Pattern& x);
// A PAD without a third operand, which would be its fill value.
NodePattern zero_pad(const Pattern& x);
NodePattern reshape(const Pattern& x);
// With a constant permutation, which `Permutation::Of` reads.
NodePattern transpose(const Pattern& x);
// A SLICE or STRIDED_SLICE that `WindowOf` reads.
NodePattern slice(const Pattern& x);
// Along one axis, by a constant list of indices.
NodePattern gather(const Pattern& x);

}  // namespace graft::patterns::tfl

#endif  // GRAFT_PATTERNS_TFLITE_SYNTAX_H_
