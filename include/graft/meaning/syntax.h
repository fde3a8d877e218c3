// Patterns that let a rule look like its equation, in any dialect. Each carries the guards that its
// operator always needs.

#ifndef GRAFT_MEANING_SYNTAX_H_
#define GRAFT_MEANING_SYNTAX_H_

#include <string>

#include "graft/meaning/guards.h"
#include "graft/meaning/meanings.h"
#include "graft/rewrite/rule.h"

#pragma GCC visibility push(default)
namespace graft::kit {

// A float constant, which may be stored as float16. A match then covers its decompression.
ValuePattern floats();
// The same with one element.
ValuePattern scalar();
// The same, equal to `value`. If float32 cannot hold that, it need only be near, and a rule that
// uses it is not exact.
ValuePattern scalar(double value);
// A constant, or an operator that decompresses. It may have users outside the match.
ValuePattern stored();

// Float32 arithmetic without a clamp.
NodePattern arithmetic(Arithmetic::Kind kind, const Pattern& x);
NodePattern arithmetic(Arithmetic::Kind kind, const Pattern& a, const Pattern& b);
NodePattern add(const Pattern& a, const Pattern& b);
NodePattern sub(const Pattern& a, const Pattern& b);
NodePattern mul(const Pattern& a, const Pattern& b);
NodePattern divide(const Pattern& a, const Pattern& b);
// -x and x², in each of their spellings.
NodePattern negated(const Pattern& x);
NodePattern squared(const Pattern& x);
// A reduction that keeps the last axis, with a size of 1.
NodePattern over_last_axis(Reduce::Kind kind, const Pattern& x);

// Like `is_a`, but the node may clamp its result, and `match[pattern]` gives a `Clamped<M>`.
template <typename M>
ExtractPattern<&AsClamped<M>> or_clamped(const NodePattern& op) {
  return extract<&AsClamped<M>>(op, "a " + std::string(M::kName));
}

// Every spelling that the guard of that name knows.
ExtractPattern<&ClampOf> clamp(const Pattern& x);
ExtractPattern<&AffineOf> affine(const Pattern& x);
ExtractPattern<&SelectionOf> selection(const Pattern& x);
ExtractPattern<&TileOf> tile(const Pattern& x);
// The same as `is_a<Reshape>`, for a rule that wants the node.
NodePattern reshape(const Pattern& x);
// `op` on `x` and any further operands, with the element type and quantization of `x`.
NodePattern moves(const OpPattern& op, const Pattern& x);

// A rule without a callback. `replacement` is made of the handles that `pattern` binds, operators
// with one name and any `has_attr`, arithmetic of one kind, and numbers, which become scalars of
// the root's element type. The rule declines where the result would have another type or shape.
Rule Equation(std::string name, const Pattern& pattern, const Pattern& replacement,
              RuleOptions options = {});

}  // namespace graft::kit
#pragma GCC visibility pop

#endif  // GRAFT_MEANING_SYNTAX_H_
