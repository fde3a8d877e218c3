#include "lib/relay/lexer.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace graft::relay {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool IsContinuationByte(char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80; }

}  // namespace

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

Lexer::Lexer(std::string_view text)
    : text_(text), at_(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0) {}

bool Lexer::Has(size_t offset, std::string_view part) const {
  return At(offset) == part[0] && text_.substr(offset).starts_with(part);
}

size_t Lexer::BlankAt(size_t offset) const {
  if (absl::ascii_isspace(At(offset))) return 1;
  return Has(offset, kNoBreakSpace) ? kNoBreakSpace.size() : 0;
}

Token Lexer::Take(TokenKind kind, size_t end) {
  const Token token = {kind, text_.substr(at_, end - at_)};
  at_ = end;
  return token;
}

size_t Lexer::EndOfLine() const { return std::min(text_.find_first_of("\r\n", at_), text_.size()); }

size_t Lexer::EndOfBlockComment() {
  int64_t depth = 1;
  for (size_t end = at_ + 2; comments_nest_ && end < text_.size(); ++end) {
    if (Has(end, "/*")) {
      ++depth;
      ++end;
    } else if (Has(end, "*/")) {
      if (--depth == 0) return end + 2;
      ++end;
    }
  }
  // Span names are not escaped, so an opener that nothing closes was part of one.
  comments_nest_ = false;
  const size_t close = text_.find("*/", at_ + 2);
  return close == std::string_view::npos ? text_.size() : close + 2;
}

size_t Lexer::EndOfString() const {
  const auto in_line = [&](size_t i) { return i < text_.size() && At(i) != '\n' && At(i) != '\r'; };
  size_t end = at_ + 1;
  for (; in_line(end); ++end) {
    if (text_[end] == text_[at_]) return end + 1;
    if (text_[end] == '\\' && in_line(end + 1)) ++end;
  }
  // A lone apostrophe is prose.
  return text_[at_] == '"' ? end : at_ + 1;
}

size_t Lexer::EndOfName() const {
  constexpr std::string_view kDelimiters = ",(){}=%\"";
  size_t end = at_ + 1;
  for (; end < text_.size(); ++end) {
    if (IsWordCharacter(text_[end])) continue;
    if (BlankAt(end) != 0 || kDelimiters.find(text_[end]) != std::string_view::npos) break;
    if (Has(end, "/*") || Has(end, ";/")) break;
    if (Has(end, "//") && !IsWordCharacter(At(end + 2))) break;
  }
  return end;
}

size_t Lexer::EndOfWord() const {
  const bool number = absl::ascii_isdigit(text_[at_]);
  const auto is_exponent_sign = [&](size_t i) {
    return number && (At(i) == '-' || At(i) == '+') && absl::ascii_tolower(At(i - 1)) == 'e';
  };
  size_t end = at_ + 1;
  while (IsWordCharacter(At(end)) || At(end) == '.' || is_exponent_sign(end)) ++end;
  return end;
}

Token Lexer::Next() {
  while (const size_t blank = BlankAt(at_)) at_ += blank;
  if (at_ == text_.size()) return Take(TokenKind::kEnd, at_);
  for (const std::string_view marker : {"#[metadata]", "METADATA:"}) {
    if (Has(at_, marker)) return Take(TokenKind::kMetadata, at_ + marker.size());
  }
  const char first = text_[at_];
  size_t end = at_ + 1;
  if (absl::ascii_isdigit(first)) return Take(TokenKind::kNumber, EndOfWord());
  if (IsWordCharacter(first)) return Take(TokenKind::kWord, EndOfWord());
  if (first == '%' && absl::ascii_isdigit(At(end))) {
    while (absl::ascii_isdigit(At(end))) ++end;
    return Take(TokenKind::kNode, end);
  }
  if (first == '%') return Take(TokenKind::kLocal, EndOfName());
  if (first == '@') return Take(TokenKind::kGlobal, EndOfName());
  if (first == '"' || first == '\'') return Take(TokenKind::kString, EndOfString());
  if (Has(at_, "/*")) return Take(TokenKind::kComment, EndOfBlockComment());
  if (Has(at_, "//")) return Take(TokenKind::kComment, EndOfLine());
  for (const std::string_view symbol : {"->", "==", "!=", "<=", ">=", ":=", "..."}) {
    if (Has(at_, symbol)) return Take(TokenKind::kSymbol, at_ + symbol.size());
  }
  while (IsContinuationByte(At(end))) ++end;
  return Take(TokenKind::kSymbol, end);
}

}  // namespace graft::relay
