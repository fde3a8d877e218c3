// Cuts Relay text into tokens, comments included. It accepts any bytes.

#ifndef GRAFT_LIB_RELAY_LEXER_H_
#define GRAFT_LIB_RELAY_LEXER_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace graft::relay {

inline constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

enum class TokenKind : uint8_t {
  kEnd,
  kWord,    // nn.conv2d
  kNode,    // %12
  kLocal,   // %name. Names are not escaped, so the token may run on past the name's end.
  kGlobal,  // @name
  kNumber,  // Without its sign.
  kString,  // With its quotes. It ends with its line at the latest.
  kComment,
  kSymbol,
  kMetadata,  // The marker. What follows it is JSON, and not for this lexer.
};

struct Token {
  TokenKind kind = TokenKind::kEnd;
  std::string_view text;
};

bool IsWordCharacter(char c);

class Lexer {
 public:
  explicit Lexer(std::string_view text);

  Token Next();
  void Seek(size_t offset) { at_ = offset; }

 private:
  char At(size_t offset) const { return offset < text_.size() ? text_[offset] : '\0'; }
  bool Has(size_t offset, std::string_view part) const;
  // The bytes of the white-space character at `offset`, or 0.
  size_t BlankAt(size_t offset) const;
  Token Take(TokenKind kind, size_t end);

  size_t EndOfLine() const;
  size_t EndOfBlockComment();
  size_t EndOfString() const;
  size_t EndOfName() const;
  size_t EndOfWord() const;

  std::string_view text_;
  size_t at_ = 0;
  bool comments_nest_ = true;
};

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_LEXER_H_
