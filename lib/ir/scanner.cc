#include "lib/ir/scanner.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "lib/ir/spelling.h"
#include "lib/support/strings.h"

namespace graft::internal {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

template <typename T>
bool Parse(std::string_view token, T& number) {
  const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), number);
  return error == std::errc() && end == token.data() + token.size();
}

}  // namespace

Scanner::Scanner(std::string_view text) : text_(text) {
  if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
  token_ = text_.substr(0, 0);
  Advance();
}

size_t Scanner::SkipBlanks(size_t at) const {
  while (at < text_.size()) {
    const std::string_view rest = text_.substr(at);
    if (absl::ascii_isspace(rest[0])) {
      ++at;
    } else if (rest.starts_with(kNoBreakSpace)) {
      at += kNoBreakSpace.size();
    } else if (rest.starts_with("//")) {
      at = std::min(text_.find_first_of("\r\n", at), text_.size());
    } else {
      break;
    }
  }
  return at;
}

size_t Scanner::EndOfToken(size_t start) {
  const char first = text_[start];
  size_t end = start + 1;
  if (first == '"') {
    while (end < text_.size() && text_[end] != '"' && text_[end] != '\n' && text_[end] != '\r') {
      end += text_[end] == '\\' ? 2 : 1;
    }
    if (end < text_.size() && text_[end] == '"') return end + 1;
    Fail(text_.substr(start), "this string does not end on its line");
    return start;
  }
  if (static_cast<unsigned char>(first) >= 0x80) {
    while (end < text_.size() && (static_cast<unsigned char>(text_[end]) & 0xC0U) == 0x80) ++end;
  }
  if (!IsWordCharacter(first) && first != '-') return end;
  const bool is_number = first == '-' || absl::ascii_isdigit(first);
  const auto is_exponent_sign = [&](size_t at) {
    return is_number && (text_[at] == '-' || text_[at] == '+') &&
           absl::ascii_tolower(text_[at - 1]) == 'e';
  };
  while (end < text_.size() && (IsWordCharacter(text_[end]) || is_exponent_sign(end))) ++end;
  return end;
}

void Scanner::Advance() {
  const size_t start = SkipBlanks(token_.data() + token_.size() - text_.data());
  const size_t end = start == text_.size() ? start : EndOfToken(start);
  if (ok()) token_ = text_.substr(start, end - start);
}

bool Scanner::Take(std::string_view expected) {
  if (token_ != expected) return false;
  Advance();
  return true;
}

void Scanner::Expect(std::string_view expected) {
  if (!Take(expected)) FailExpecting(Cat("'", expected, "'"));
}

std::string Scanner::String() {
  std::string text;
  std::string error;
  if (!at_string()) {
    FailExpecting("a string in straight double quotes");
  } else if (!absl::CUnescape(ToAbsl(token_.substr(1, token_.size() - 2)), &text, &error)) {
    Fail(token_, absl::CEscape(error));
  }
  Advance();
  return text;
}

std::string Scanner::Name(std::string_view what) {
  if (at_string()) return String();
  if (at_end() || !IsWordCharacter(token_[0])) FailExpecting(what);
  std::string word(token_);
  Advance();
  return word;
}

int64_t Scanner::Int() {
  int64_t number = 0;
  if (!Parse(token_, number)) FailExpecting("a 64-bit integer");
  Advance();
  return number;
}

int Scanner::SmallInt() {
  int number = 0;
  if (!Parse(token_, number)) FailExpecting("a 32-bit integer");
  Advance();
  return number;
}

template <typename Float>
Float Scanner::Number() {
  Float number = 0;
  if (!Parse(token_, number)) FailExpecting("a number in range");
  Advance();
  return number;
}
template float Scanner::Number<float>();
template double Scanner::Number<double>();

void Scanner::Fail(std::string_view place, std::string_view message) {
  if (!ok()) return;
  const std::string_view before = text_.substr(0, place.data() - text_.data());
  const size_t line_start = before.rfind('\n') + 1;
  status_ = Invalid("line ", std::ranges::count(before, '\n') + 1, ", column ",
                    before.size() - line_start + 1, ": ", message);
  token_ = text_.substr(text_.size());
}

void Scanner::FailExpecting(std::string_view what) {
  const std::string found = at_end() ? "the end of the text" : Quoted(token_.substr(0, 40));
  const bool is_foreign = !at_end() && static_cast<unsigned char>(token_[0]) >= 0x80;
  Fail(token_, Cat("expected ", what, ", found ", found,
                   is_foreign ? ", a character outside ASCII such as a typographic quote" : ""));
}

}  // namespace graft::internal
