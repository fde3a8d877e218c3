// What the tables of the built-in targets are made of.

#ifndef GRAFT_LIB_TFLITE_TARGETS_TABLE_H_
#define GRAFT_LIB_TFLITE_TARGETS_TABLE_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "graft/ir/op.h"
#include "graft/rewrite/target.h"

namespace graft::tflite {

struct Condition {
  const char* what = nullptr;
  bool (*holds)(const OpCall& call) = nullptr;
};

// A form of one or more operators.
struct TargetRow {
  static constexpr int kAnyRank = 0;

  std::string_view ops;  // Without "tfl.", separated by spaces.
  const char* types = "";
  int max_rank = kAnyRank;
  std::string_view constants = {};  // A digit for each operand.
  Condition first = {};
  Condition second = {};
  Condition third = {};
};

Target MakeTarget(std::string name, std::span<const TargetRow> rows);

bool HasZeroPoints(const Type& type);
bool IsInt16Centred(const OpCall& call);
// Whether the result is not quantized, or has the scale and zero point given for int8.
bool HasFixedRange(const OpCall& call, float scale, int64_t zero_point);

inline constexpr Condition kNoActivation = {
    "no fused activation", [](const OpCall& call) {
      return call.attr("fused_activation_function").as_string() == "NONE";
    }};
inline constexpr Condition kSymmetricWeights = {
    "weights without a zero point",
    [](const OpCall& call) { return !HasZeroPoints(call.type(1)); }};
inline constexpr Condition kUnitRange = {"a result with the scale 1/256", [](const OpCall& call) {
                                           return HasFixedRange(call, 1.0F / 256, -128);
                                         }};
inline constexpr Condition kOneResizeMode = {
    "align_corners or half_pixel_centers, not both", [](const OpCall& call) {
      return !call.attr("align_corners").as_bool() || !call.attr("half_pixel_centers").as_bool();
    }};
inline constexpr Condition kCentredInt16 = {"int16 without a zero point", IsInt16Centred};

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_TARGETS_TABLE_H_
