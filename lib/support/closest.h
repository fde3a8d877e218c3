#ifndef GRAFT_LIB_SUPPORT_CLOSEST_H_
#define GRAFT_LIB_SUPPORT_CLOSEST_H_

#include <span>
#include <string>
#include <string_view>

#pragma GCC visibility push(default)
namespace graft {

// "; did you mean X?" if one of `known` is a few letters from `name`, and otherwise nothing.
std::string DidYouMean(std::string_view name, std::span<const std::string_view> known);

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_LIB_SUPPORT_CLOSEST_H_
