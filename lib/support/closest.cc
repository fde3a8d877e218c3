#include "lib/support/closest.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const bool same = absl::ascii_tolower(letter) == absl::ascii_tolower(b[j - 1]);
      const size_t best = std::min({diagonal + (same ? 0 : 1), row[j] + 1, row[j - 1] + 1});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

std::string DidYouMean(std::string_view name, std::span<const std::string_view> known) {
  std::string hint;
  size_t limit = (name.size() / 4) + 2;
  for (const std::string_view candidate : known) {
    const bool lacks_prefix = candidate.substr(candidate.find('.') + 1) == name;
    const size_t distance = lacks_prefix ? 0 : EditDistance(name, candidate);
    if (distance >= limit) continue;
    limit = distance;
    hint = Cat("; did you mean ", candidate, "?");
  }
  return hint;
}

}  // namespace graft
