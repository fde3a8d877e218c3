// Puts into words why a search found nothing.

#ifndef GRAFT_LIB_PATTERN_EXPLAIN_H_
#define GRAFT_LIB_PATTERN_EXPLAIN_H_

#include <optional>
#include <string>
#include <vector>

#include "graft/pattern/matcher.h"
#include "lib/pattern/search.h"

namespace graft::internal {

// For a search with a program that explains. Nothing if not even the root fitted.
std::optional<NearMiss> ExplainFailure(Search& search);
// For a search that has found a binding, which is of no use because of `reason`.
NearMiss ExplainRefusal(const Search& search, std::string reason);
std::string DescribeEscape(const Storage& storage, Escape escape);

void SortNearestFirst(std::vector<NearMiss>& misses);

}  // namespace graft::internal

#endif  // GRAFT_LIB_PATTERN_EXPLAIN_H_
