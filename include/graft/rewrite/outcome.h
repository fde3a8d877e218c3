// What a callback answers: it accepts the match, declines it with a reason, or fails.

#ifndef GRAFT_REWRITE_OUTCOME_H_
#define GRAFT_REWRITE_OUTCOME_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status.h"

#pragma GCC visibility push(default)
namespace graft {

// What a rewrite does to a model's results, from the mildest to the strongest.
enum class Exactness : uint8_t {
  kExact,      // Every bit is kept, apart from the sign of zero and the payload of NaN.
  kRounding,   // Equal over the reals; floats round differently.
  kLossy,      // Results differ, as any change to quantized results does.
  kInterface,  // The model's inputs or outputs change.
};

// "exact", "rounding", "lossy" or "interface".
std::string_view ExactnessName(Exactness exactness);

class Outcome {
 public:
  // An error fails the whole run. An OK status accepts.
  Outcome(absl::Status status) : status_(std::move(status)) {}

  bool accepted() const { return !declined_ && status_.ok(); }
  bool declined() const { return declined_; }
  // OK unless the callback failed.
  absl::Status status() const { return declined_ ? absl::OkStatus() : status_; }
  std::string_view reason() const;
  // Nothing if the rule's default holds.
  std::optional<Exactness> exactness() const { return exactness_; }

 private:
  friend Outcome Accept(std::optional<Exactness> exactness);
  friend Outcome Decline(std::string_view reason);
  template <size_t N>
  friend Outcome Decline(const char (&reason)[N]);  // NOLINT(*-avoid-c-arrays): a literal.

  Outcome() = default;

  absl::Status status_;  // For a decline, it holds a reason that is not a literal.
  const char* literal_reason_ = nullptr;
  std::optional<Exactness> exactness_;
  bool declined_ = false;
};

// Commits the staged edit.
inline Outcome Accept(std::optional<Exactness> exactness = std::nullopt) {
  Outcome outcome;
  outcome.exactness_ = exactness;
  return outcome;
}

// Drops the staged edit, and resumes the search at the next binding.
Outcome Decline(std::string_view reason);

// The same for a string literal, which is not copied.
template <size_t N>
Outcome Decline(const char (&reason)[N]) {  // NOLINT(*-avoid-c-arrays): a literal.
  Outcome outcome;
  outcome.declined_ = true;
  outcome.literal_reason_ = reason;
  return outcome;
}

// A buffer is copied, as it may be gone when the callback has returned.
template <size_t N>
Outcome Decline(char (&reason)[N]) {  // NOLINT(*-avoid-c-arrays): a buffer.
  return Decline(std::string_view(reason));
}

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_REWRITE_OUTCOME_H_
