#include "lib/tflite/checks.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "flatbuffers/reflection.h"
#include "lib/support/strings.h"
#include "lib/tflite/keys.h"
#include "lib/tflite/wire.h"

namespace graft::tflite {
namespace {

constexpr std::array kKeysOfAnyOperator = {key::kCustomOptions, key::kIntermediates,
                                           key::kMutatingInputs, kPureAttr};

// Their 8-bit kernels read the scales of all operands and results.
constexpr std::array<std::string_view, 15> kScaledOps = {
    "tfl.add",        "tfl.batch_matmul", "tfl.conv_2d",         "tfl.depthwise_conv_2d",
    "tfl.dequantize", "tfl.div",          "tfl.fully_connected", "tfl.hard_swish",
    "tfl.logistic",   "tfl.mul",          "tfl.quantize",        "tfl.softmax",
    "tfl.sub",        "tfl.tanh",         "tfl.transpose_conv"};

bool IsAttrName(std::string_view name) {
  static const auto kNames = [] {
    absl::flat_hash_set<std::string_view, StringHash> names = {key::kCustomVersion};
    names.reserve(2 * size_t{Schema().objects()->size()});
    names.insert(kKeysOfAnyOperator.begin(), kKeysOfAnyOperator.end());
    for (const reflection::Object* table : *Schema().objects()) {
      for (const reflection::Field* field : *table->fields()) names.insert(Text(field->name()));
    }
    return names;
  }();
  return kNames.contains(name);
}

bool LacksScale(const Type& type) {
  return (type.dtype() == DType::kInt8 || type.dtype() == DType::kUInt8) && !type.is_quantized();
}

absl::Status CheckUse(const OpCall& call) {
  const std::string& name = call.op->name;
  const bool lacks_scale = LacksScale(call.type(0)) || LacksScale(call.type(1)) ||
                           LacksScale(call.type(2)) ||
                           std::ranges::any_of(call.results, LacksScale);
  if (lacks_scale && std::ranges::count(kScaledOps, name) > 0) {
    return Invalid("an 8-bit operand or result has no scale");
  }
  if (!call.has_operand(2) && call.type(0).dtype() == DType::kFloat32 &&
      (name == "tfl.conv_2d" || name == "tfl.depthwise_conv_2d")) {
    return Invalid("it has no bias, which LiteRT needs; give it zeros");
  }
  return absl::OkStatus();
}

}  // namespace

void AddChecks(OptionTable options, OpDef& op) {
  op.check = [options = std::move(options)](const OpCall& call) {
    for (const auto& [name, value] : *call.attrs) {
      if (options.has_field(name) || std::ranges::count(kKeysOfAnyOperator, name) > 0) continue;
      return Invalid("it has no attribute ", name);
    }
    return CheckUse(call);
  };
  // A pattern may ask a call for an attribute of its callee.
  if (!op.has(Trait::kCall)) op.is_attr_name = IsAttrName;
}

}  // namespace graft::tflite
