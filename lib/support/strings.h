// Strings across Abseil releases. In older ones `absl::string_view` is not `std::string_view`, and
// neither converts to the other.

#ifndef GRAFT_LIB_SUPPORT_STRINGS_H_
#define GRAFT_LIB_SUPPORT_STRINGS_H_

#include <cstddef>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/hash/hash.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace graft {

inline absl::string_view ToAbsl(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view ToStd(absl::string_view text) { return {text.data(), text.size()}; }

// `a == b` without a call of memcmp, for the short names that inner loops compare.
[[gnu::always_inline]] inline bool SameText(std::string_view a, std::string_view b) {
  const size_t size = a.size();
  if (size != b.size()) return false;
  const auto same_ends = [&](size_t width) __attribute__((always_inline)) {
    return std::memcmp(a.data(), b.data(), width) == 0 &&
           std::memcmp(a.data() + size - width, b.data() + size - width, width) == 0;
  };
  if (size < 4) return size < 2 ? size == 0 || a[0] == b[0] : same_ends(2);
  if (size <= 8) return same_ends(4);
  return size <= 16 ? same_ends(8) : a == b;
}

namespace internal {
template <typename T>
decltype(auto) Piece(const T& piece) {
  if constexpr (std::is_same_v<T, std::string_view>) {
    return ToAbsl(piece);
  } else {
    return piece;
  }
}
}  // namespace internal

// `absl::StrCat` and `absl::StrAppend` that take `std::string_view` too.
template <typename... Pieces>
std::string Cat(const Pieces&... pieces) {
  return absl::StrCat(internal::Piece(pieces)...);
}
template <typename... Pieces>
void Append(std::string& text, const Pieces&... pieces) {
  absl::StrAppend(&text, internal::Piece(pieces)...);
}

template <typename... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(Cat(pieces...));
}
template <typename... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status Unimplemented(const Pieces&... pieces) {
  return absl::UnimplementedError(Cat(pieces...));
}
// The same error, with "<pieces>: " before its message.
template <typename... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status Within(const absl::Status& error,
                                                 const Pieces&... pieces) {
  return {error.code(), Cat(pieces..., ": ", error.message())};
}

// Lets a hash map with `std::string` keys be searched with a `std::string_view`.
struct StringHash {
  using is_transparent = void;
  size_t operator()(std::string_view text) const { return absl::HashOf(ToAbsl(text)); }
};

}  // namespace graft

#endif  // GRAFT_LIB_SUPPORT_STRINGS_H_
