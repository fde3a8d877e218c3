// A parser's place in Relay text: the next token, the comments before it, and the first error.

#ifndef GRAFT_LIB_RELAY_CURSOR_H_
#define GRAFT_LIB_RELAY_CURSOR_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "lib/relay/lexer.h"

namespace graft::relay {

// An error and its place. Finding the line takes a pass over the text, so that is left to the end.
struct Fault {
  absl::Status status;
  size_t offset = 0;

  // The status, with line, column and an excerpt.
  absl::Status In(std::string_view text) const;
};

// After an error it stands at the end, so a parser only has to stop its loops.
class Cursor {
 public:
  explicit Cursor(std::string_view text);

  TokenKind kind() const { return token_.kind; }
  std::string_view token() const { return token_.text; }
  size_t offset() const { return token_.text.data() - text_.data(); }
  bool at(std::string_view text) const { return token_.text == text; }
  bool at_end() const { return kind() == TokenKind::kEnd; }
  // The insides of the block comments between the previous token and this one.
  const std::vector<std::string_view>& comments() const { return comments_; }
  Token Peek() const;

  void Advance();
  // Passes over the first `count` bytes of the token.
  void AdvanceBy(size_t count);
  // Forgets any error, and goes on from `offset`.
  void Restart(size_t offset);
  bool Take(std::string_view expected);
  void Expect(std::string_view expected);
  // Reads items separated by commas, up to and including `close`.
  void List(std::string_view close, absl::FunctionRef<void()> read_item);

  // Counts a level of nesting while it lives, and fails beyond kMaxNesting.
  class Level {
   public:
    explicit Level(Cursor& cursor);
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --cursor_.depth_; }

   private:
    Cursor& cursor_;
  };

  bool ok() const { return fault_.status.ok(); }
  const Fault& fault() const { return fault_; }
  void Fail(absl::Status status) { Fail(std::move(status), offset()); }
  void Fail(absl::Status status, size_t offset);
  void FailExpecting(std::string_view what);

 private:
  std::string_view text_;
  Lexer lexer_;
  Token token_;
  std::vector<std::string_view> comments_;
  Fault fault_;
  int depth_ = 0;
};

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_CURSOR_H_
