// Cuts the text form into tokens, and keeps the first error with its place.

#ifndef GRAFT_LIB_IR_SCANNER_H_
#define GRAFT_LIB_IR_SCANNER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace graft::internal {

// After an error it stands at the end, so a parser only has to stop its loops.
class Scanner {
 public:
  explicit Scanner(std::string_view text);

  // A word, a number, a string with its quotes, or one other character. Empty at the end.
  std::string_view token() const { return token_; }
  bool at_end() const { return token_.empty(); }
  bool at_string() const { return token_.starts_with('"'); }
  void Advance();

  bool Take(std::string_view expected);
  void Expect(std::string_view expected);
  std::string String();
  // A word or a string.
  std::string Name(std::string_view what);
  int64_t Int();
  int SmallInt();
  template <typename Float>
  Float Number();

  // Reads items separated by commas, up to and including `close`.
  template <typename ReadItem>
  void List(std::string_view close, ReadItem read_item) {  // NOLINT(misc-no-recursion)
    while (ok() && !Take(close)) {
      read_item();
      if (token_ != close && !Take(",")) FailExpecting("',' or '" + std::string(close) + "'");
    }
  }

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  // `place` is a token read earlier.
  void Fail(std::string_view place, std::string_view message);
  void FailExpecting(std::string_view what);

 private:
  size_t SkipBlanks(size_t at) const;
  size_t EndOfToken(size_t start);

  std::string_view text_;
  std::string_view token_;
  absl::Status status_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_IR_SCANNER_H_
