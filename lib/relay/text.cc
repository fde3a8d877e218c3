// What can be done to Relay text with the lexer alone.

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "graft/relay/relay.h"
#include "lib/relay/lexer.h"

namespace graft::relay {
namespace {

constexpr std::string_view kBlanks = " \t";

void DropTrailingBlanks(std::string& text) { text.erase(text.find_last_not_of(kBlanks) + 1); }

bool IsPunctuation(char c) { return std::string_view(",;()[]{}").find(c) != std::string::npos; }

// Takes the place of a comment between `before` and `after`, and returns the rest of `after`.
std::string_view CloseGap(std::string& before, std::string_view after) {
  const size_t last = before.find_last_not_of(kBlanks);
  const size_t next = std::min(after.find_first_not_of(kBlanks), after.size());
  const bool starts_line = last == std::string::npos || absl::ascii_isspace(before[last]);
  const bool ends_line = next == after.size() || absl::ascii_isspace(after[next]);
  if (starts_line && !ends_line) return after.substr(next);  // The indentation stays.
  const bool would_join = !ends_line && next == 0 && !IsPunctuation(after[0]);
  if (!would_join) {
    DropTrailingBlanks(before);
  } else if (last + 1 == before.size() && !IsPunctuation(before[last])) {
    before += ' ';
  }
  return after;
}

}  // namespace

std::string StripComments(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  std::string_view rest = text;
  Lexer lexer(text);
  for (Token token = lexer.Next();
       token.kind != TokenKind::kEnd && token.kind != TokenKind::kMetadata; token = lexer.Next()) {
    if (token.kind != TokenKind::kComment) continue;
    const size_t start = token.text.data() - rest.data();
    result += rest.substr(0, start);
    rest = CloseGap(result, rest.substr(start + token.text.size()));
  }
  result += rest;
  return result;
}

bool IsModel(std::string_view text) {
  Lexer lexer(text);
  const auto next = [&] {
    Token token = lexer.Next();
    while (token.kind == TokenKind::kComment) token = lexer.Next();
    return token;
  };
  Token first = next();
  if (first.text == "[" || first.text == "(") first = next();
  const Token second = next();
  if (first.text == "#") return second.text == "[" && next().text == "version";
  if (first.text == "def") return second.kind == TokenKind::kGlobal;
  if (first.text == "let" || first.text == "free_var") return second.kind == TokenKind::kLocal;
  if (first.text == "extern") return second.text == "type";
  if (first.text == "type") return second.kind == TokenKind::kWord;
  if (first.kind == TokenKind::kNode) return second.text == "=";
  return first.text == "v0.0.4" || (first.kind == TokenKind::kWord && second.text == "(");
}

}  // namespace graft::relay
