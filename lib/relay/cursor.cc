#include "lib/relay/cursor.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "graft/ir/limits.h"
#include "lib/support/strings.h"

namespace graft::relay {

absl::Status Fault::In(std::string_view text) const {
  constexpr size_t kExcerptSize = 48;
  int64_t line = 1;
  size_t line_start = 0;
  for (size_t at = 0; at < offset; ++at) {
    if (text[at] != '\n' && (text[at] != '\r' || text.substr(at, 2) == "\r\n")) continue;
    ++line;
    line_start = at + 1;
  }
  std::string_view excerpt = text.substr(offset, kExcerptSize);
  const char* relation = "at";
  if (offset == text.size()) {
    excerpt = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
    excerpt.remove_prefix(excerpt.find_last_of("\r\n") + 1);
    excerpt.remove_prefix(excerpt.size() - std::min(excerpt.size(), kExcerptSize));
    relation = "after";
  }
  excerpt = excerpt.substr(0, excerpt.find_first_of("\r\n"));
  std::string shown;
  for (const char c : excerpt) {
    shown += c >= ' ' && c <= '~' ? std::string(1, c) : absl::CHexEscape({&c, 1});
  }
  return {status.code(), Cat("line ", line, ", column ", offset - line_start + 1, ": ",
                             status.message(), ", ", relation, " `", shown, "`")};
}

Cursor::Cursor(std::string_view text) : text_(text), lexer_(text) { Advance(); }

Token Cursor::Peek() const {
  Lexer ahead = lexer_;
  Token token = ahead.Next();
  while (token.kind == TokenKind::kComment) token = ahead.Next();
  return token;
}

void Cursor::Advance() {
  comments_.clear();
  for (token_ = lexer_.Next(); token_.kind == TokenKind::kComment; token_ = lexer_.Next()) {
    const std::string_view text = token_.text;
    if (text.starts_with("//")) continue;
    if (text.size() < 4 || !text.ends_with("*/")) {
      return Fail(Invalid("the text is cut off in a comment"));
    }
    comments_.push_back(text.substr(2, text.size() - 4));
  }
}

void Cursor::AdvanceBy(size_t count) {
  lexer_.Seek(offset() + count);
  Advance();
}

void Cursor::Restart(size_t offset) {
  fault_ = {};
  lexer_.Seek(offset);
  Advance();
}

bool Cursor::Take(std::string_view expected) {
  if (!at(expected)) return false;
  Advance();
  return true;
}

void Cursor::Expect(std::string_view expected) {
  if (!Take(expected)) FailExpecting(Cat("'", expected, "'"));
}

void Cursor::List(std::string_view close, absl::FunctionRef<void()> read_item) {
  while (ok() && !Take(close)) {
    read_item();
    if (!at(close) && !Take(",")) FailExpecting(Cat("',' or '", close, "'"));
  }
}

Cursor::Level::Level(Cursor& cursor) : cursor_(cursor) {
  if (++cursor.depth_ > kMaxNesting) {
    cursor.Fail(Invalid("brackets nest beyond the limit of ", kMaxNesting));
  }
}

void Cursor::Fail(absl::Status status, size_t offset) {
  if (ok()) fault_ = {std::move(status), offset};
  lexer_.Seek(text_.size());
  token_ = lexer_.Next();
  comments_.clear();
}

void Cursor::FailExpecting(std::string_view what) {
  if (at_end()) {
    Fail(Invalid("the text is cut off where ", what, " should follow"));
  } else if (at("...") || at("\u2026")) {
    Fail(Invalid("part of the text was left out"));
  } else {
    Fail(Invalid("expected ", what));
  }
}

}  // namespace graft::relay
