#include "lib/relay/spelling.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "lib/ir/spelling.h"
#include "lib/relay/lexer.h"
#include "lib/relay/nesting.h"
#include "lib/support/strings.h"

namespace graft::relay {
namespace {

using NamedType = std::pair<std::string_view, DType>;
constexpr auto kElementTypes = std::to_array<NamedType>({
    {"float32", DType::kFloat32},
    {"int32", DType::kInt32},
    {"int64", DType::kInt64},
    {"int8", DType::kInt8},
    {"uint8", DType::kUInt8},
    {"bool", DType::kBool},
    {"uint1", DType::kBool},
    {"int2", DType::kInt2},
    {"int4", DType::kInt4},
    {"int16", DType::kInt16},
    {"uint4", DType::kUInt4},
    {"uint16", DType::kUInt16},
    {"uint32", DType::kUInt32},
    {"uint64", DType::kUInt64},
    {"float16", DType::kFloat16},
    {"bfloat16", DType::kBFloat16},
    {"float64", DType::kFloat64},
    {"e4m3_float8", DType::kFloat8E4M3},
    {"e5m2_float8", DType::kFloat8E5M2},
});

constexpr auto kKeywords = std::to_array<std::string_view>(
    {"let", "fn", "def", "if", "else", "type", "match", "extern", "free_var", "ref", "ref_read",
     "ref_write", "True", "False", "meta"});

constexpr int64_t kMaxInt32 = std::numeric_limits<int32_t>::max();

std::string SpellTensorType(const Type& type) {
  const std::string_view element = ElementTypeName(type.dtype());
  if (type.rank() == 0) return std::string(element);
  std::string text = "Tensor[(";
  for (const int64_t dim : type.shape().dims()) {
    if (text.back() != '(') text += ", ";
    text += dim == kDynamic ? "?" : Cat(dim, dim > kMaxInt32 ? "i64" : "");
  }
  return Cat(text, "), ", element, "]");
}

// TVM reads a double and narrows it, which can round the shortest digits of a float the wrong way.
std::string FloatDigits(float number) {
  std::string digits = internal::Shortest(number);
  double wide = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), wide);
  const bool in_range = std::abs(wide) <= std::numeric_limits<float>::max();
  if (in_range && static_cast<float>(wide) == number) return digits;
  return internal::Shortest(static_cast<double>(number));
}

}  // namespace

std::optional<DType> ParseElementType(std::string_view name) {
  const auto* found = std::ranges::find(kElementTypes, name, &NamedType::first);
  return found == kElementTypes.end() ? std::nullopt : std::optional(found->second);
}

std::string_view ElementTypeName(DType dtype) {
  const auto* found = std::ranges::find(kElementTypes, dtype, &NamedType::second);
  return found == kElementTypes.end() ? "" : found->first;
}

bool IsSpellable(const Type& type) {
  return type.shape().has_rank() && !ElementTypeName(type.dtype()).empty();
}

// NOLINTNEXTLINE(misc-no-recursion): tuples nest at most kMaxNesting deep.
std::string SpellType(std::string_view nesting, std::span<const Type> leaves) {
  if (nesting == kLeaf) return SpellTensorType(leaves[0]);
  const std::vector<Field> fields = FieldsOf(nesting);
  std::string text = "(";
  for (const Field& field : fields) {
    if (text.size() > 1) text += ", ";
    text += SpellType(field.nesting, leaves.subspan(field.first_leaf, field.num_leaves));
  }
  return text + (fields.size() == 1 ? ",)" : ")");
}

std::optional<std::string> SpellLiteral(const Tensor& tensor) {
  if (tensor.is_opaque() || tensor.type().rank() != 0) return std::nullopt;
  const DType dtype = tensor.dtype();
  if (dtype == DType::kBool) return tensor.ToInts()->front() != 0 ? "True" : "False";
  if (dtype == DType::kInt32 || dtype == DType::kInt64) {
    // TVM reads the digits before the sign, so the lowest number overflows.
    const int64_t number = tensor.ToInts()->front();
    const int64_t highest =
        dtype == DType::kInt32 ? kMaxInt32 : std::numeric_limits<int64_t>::max();
    if (number < -highest) return std::nullopt;
    return Cat(number, dtype == DType::kInt64 ? "i64" : "");
  }
  if (dtype != DType::kFloat32 && dtype != DType::kFloat64) return std::nullopt;
  const double number = tensor.ToDoubles()->front();
  if (std::isnan(number) || std::fpclassify(number) == FP_SUBNORMAL) return std::nullopt;
  if (dtype == DType::kFloat64) return internal::Shortest(number) + "f64";
  return FloatDigits(static_cast<float>(number)) + "f";
}

std::string SpellDouble(double number) {
  const bool wide = std::isfinite(number) && std::abs(number) > std::numeric_limits<float>::max();
  return internal::Shortest(number) + (wide ? "f64" : "f");
}

std::string SpellString(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    if (absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&result, "\\x%02X", c);
    } else {
      result += c;
    }
  }
  return result + '"';
}

std::string ValidName(std::string_view name) {
  const bool needs_prefix = name.empty() || !absl::ascii_isalpha(name[0]) ||
                            std::ranges::find(kKeywords, name) != kKeywords.end();
  std::string valid = needs_prefix ? "v" : "";
  for (const char c : name) {
    // Two slashes could start a comment.
    valid += IsWordCharacter(c) || (c == '/' && !valid.ends_with('/')) ? c : '_';
  }
  return valid;
}

}  // namespace graft::relay
