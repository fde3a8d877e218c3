#include "lib/ir/spelling.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "lib/support/strings.h"

namespace graft::internal {
namespace {

// Larger tensors are base64: nobody reads them, and it is shorter.
constexpr int64_t kMostListedElements = 256;
constexpr int64_t kMostBriefElements = 8;

template <typename T>
std::string ToChars(T number) {
  std::array<char, 32> digits;
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
}

// Nothing if a list would not give back the same bytes, as with NaN payloads or padding bits.
std::optional<std::vector<std::string>> SpellElements(const Tensor& tensor) {
  std::vector<std::string> words;
  if (const auto ints = tensor.ToInts()) {
    if (Tensor::FromInts(tensor.type(), *ints) != tensor) return std::nullopt;
    for (const int64_t number : *ints) words.push_back(Cat(number));
  } else if (const auto strings = tensor.ToStrings()) {
    if (Tensor::FromStrings(tensor.shape(), *strings) != tensor) return std::nullopt;
    for (const std::string_view text : *strings) words.push_back(Quoted(text));
  } else if (const auto numbers = tensor.ToDoubles(); numbers && IsFloat(tensor.dtype())) {
    for (const double number : *numbers) {
      if (std::isnan(number)) return std::nullopt;
      words.push_back(tensor.dtype() == DType::kFloat64 ? Shortest(number)
                                                        : Shortest(static_cast<float>(number)));
    }
  } else {
    return std::nullopt;
  }
  return words;
}

// FNV-1a, which unlike Abseil's hashes is the same in every run.
uint64_t Checksum(std::span<const std::byte> bytes) {
  uint64_t sum = 0xCBF29CE484222325;
  for (const std::byte byte : bytes) sum = (sum ^ std::to_integer<uint64_t>(byte)) * 0x100000001B3;
  return sum;
}

}  // namespace

std::string Shortest(float number) { return ToChars(number); }
std::string Shortest(double number) { return ToChars(number); }

std::string Quoted(std::string_view text) { return Cat("\"", absl::CEscape(ToAbsl(text)), "\""); }

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; }

std::string WordOrQuoted(std::string_view text) {
  const bool is_word = !text.empty() && (absl::ascii_isalpha(text[0]) || text[0] == '_') &&
                       std::ranges::all_of(text, IsWordCharacter);
  return is_word ? std::string(text) : Quoted(text);
}

std::string SpellTensor(const Tensor& tensor, Detail detail) {
  const bool brief = detail == Detail::kBrief;
  const std::string type = ToString(tensor.type());
  if (tensor.is_opaque()) return Cat(type, " opaque ", Quoted(tensor.label()));
  if (tensor.num_elements() <= (brief ? kMostBriefElements : kMostListedElements)) {
    if (const auto words = SpellElements(tensor)) {
      const bool is_splat = words->size() > 1 && tensor.dtype() != DType::kString &&
                            std::ranges::count(*words, words->front()) == std::ssize(*words);
      return is_splat ? Cat(type, " splat ", words->front())
                      : Cat(type, " [", absl::StrJoin(*words, ", "), "]");
    }
  }
  if (brief) return Cat(type, " [...]");
  if (detail == Detail::kChecksum) {
    return Cat(type, " opaque \"", absl::Hex(Checksum(tensor.bytes()), absl::kZeroPad16), "\"");
  }
  const absl::string_view bytes(reinterpret_cast<const char*>(tensor.bytes().data()),
                                tensor.bytes().size());
  return Cat(type, " base64 \"", absl::Base64Escape(bytes), "\"");
}

}  // namespace graft::internal
