// What the operators of TFLite mean. Each file of this folder defines a group.

#ifndef GRAFT_LIB_TFLITE_MEANINGS_MEANINGS_H_
#define GRAFT_LIB_TFLITE_MEANINGS_MEANINGS_H_

#include "absl/status/status.h"
#include "graft/ir/op.h"
#include "graft/tflite/kit.h"
#include "lib/meaning/definitions.h"

namespace graft::tflite {

void DefineMoves(internal::Definitions& all);
void DefineArithmetic(internal::Definitions& all);
void DefineLayers(internal::Definitions& all);
void DefineLayouts(internal::Definitions& all);
void SketchUse(Sketch& sketch);

// Defines both `M` and `Clamped<M>`. `read` disregards the fused activation.
template <typename M, typename Read>
void AddFusing(internal::Definitions& all, std::string_view ops, Read read,
               const std::vector<int>& operands = {}, std::optional<int> kind = {}) {
  const auto plain = [=](Node node) { return HasNoActivation(node) ? read(node) : std::nullopt; };
  const auto clamped = [=](Node node) -> std::optional<Clamped<M>> {
    const std::optional<Bounds> bounds = FusedBounds(node);
    std::optional<M> rest = bounds ? read(node) : std::nullopt;
    return rest ? std::optional(Clamped<M>{*std::move(rest), *bounds}) : std::nullopt;
  };
  all.Add<M>(ops, {.read = plain, .operands = operands, .kind = kind});
  all.Add<Clamped<M>>(ops, {.read = clamped, .operands = operands, .kind = kind});
}

// Likewise for building. `build` gets the name of the activation.
template <typename M>
void AddFusingBuilder(internal::Definitions& all,
                      Value (*build)(Edit&, const M&, std::string_view)) {
  all.Add<M>("",
             {.build = [=](Edit& edit, const M& wanted) { return build(edit, wanted, "NONE"); }});
  all.Add<Clamped<M>>("", {.build = [=](Edit& edit, const Clamped<M>& wanted) {
                        const auto activation = ActivationFor(wanted.clamp, {});
                        return activation ? build(edit, wanted, *activation) : Value();
                      }});
}

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_MEANINGS_MEANINGS_H_
