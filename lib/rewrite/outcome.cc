#include "graft/rewrite/outcome.h"

#include <array>

#include "lib/support/strings.h"

namespace graft {

std::string_view ExactnessName(Exactness exactness) {
  constexpr std::array<std::string_view, 4> kNames = {"exact", "rounding", "lossy", "interface"};
  return kNames[static_cast<size_t>(exactness)];
}

std::string_view Outcome::reason() const {
  return literal_reason_ != nullptr ? literal_reason_ : ToStd(status_.message());
}

Outcome Decline(std::string_view reason) {
  Outcome outcome(absl::CancelledError(ToAbsl(reason)));
  outcome.declined_ = true;
  return outcome;
}

}  // namespace graft
