// The passes for TFLite models. Each is defined in the file of its family of rules.

#ifndef GRAFT_PATTERNS_TFLITE_FAMILIES_H_
#define GRAFT_PATTERNS_TFLITE_FAMILIES_H_

#include "graft/pass/pass.h"

namespace graft::patterns::tfl {

inline constexpr RuleOptions kRounding = {.exactness = Exactness::kRounding};
inline constexpr RuleOptions kLocal = {.is_local = true};
inline constexpr RuleOptions kLocalRounding = {.exactness = Exactness::kRounding, .is_local = true};
inline constexpr RuleOptions kLossy = {.exactness = Exactness::kLossy};
inline constexpr RuleOptions kInterface = {.exactness = Exactness::kInterface};

Pass FuseActivations();          // activations.cc
Pass FoldPadding();              // padding.cc
Pass RemoveNoOps();              // no_ops.cc
Pass SimplifyReshapes();         // reshapes.cc
Pass SimplifySlices();           // slices.cc
Pass MoveTransposes();           // transposes.cc
Pass FoldIntoWeights();          // weights.cc
Pass SimplifyLinearOperators();  // linear_forms.cc
Pass RecognizeComposites();      // composites.cc
Pass SimplifyArithmetic();       // algebra.cc
Pass SimplifyConversions();      // conversions.cc
Pass SimplifyLoops();            // loops.cc

// On request only.
Pass FuseQuantizedArithmetic();      // requantization.cc
Pass SymmetrizeWeights();            // requantization.cc
Pass RemoveSimulatedQuantization();  // requantization.cc
Pass AssumeOrdinaryInputs();         // assumptions.cc
Pass ExpandBroadcastConstants();     // algebra.cc
Pass StripBoundaryQuantization();    // interface.cc
Pass ConvertInterfaceToNhwc();       // interface.cc

}  // namespace graft::patterns::tfl

#endif  // GRAFT_PATTERNS_TFLITE_FAMILIES_H_
