// A library for `graft-opt --plugin`. The CMake function `graft_plugin` builds one.
//
//   GRAFT_PLUGIN(setup) { return setup.passes.Register(MyPass()); }
//
// Graft's classes have no fixed layout, so a plug-in serves only the build that it was made for.

#ifndef GRAFT_TOOL_PLUGIN_H_
#define GRAFT_TOOL_PLUGIN_H_

#include "absl/base/options.h"
#include "absl/status/status.h"
#include "graft/tool/tool.h"

// CMake defines it: the version, and a checksum of the public headers.
#ifndef GRAFT_BUILD_ID
#define GRAFT_BUILD_ID "of unknown version"
#endif

#define GRAFT_INTERNAL_QUOTE(x) #x
#define GRAFT_INTERNAL_TEXT(x) GRAFT_INTERNAL_QUOTE(x)

#if defined(_LIBCPP_VERSION)
#define GRAFT_INTERNAL_STD "libc++"
#elif defined(_GLIBCXX_DEBUG)
#define GRAFT_INTERNAL_STD "libstdc++ in debug mode"
#elif _GLIBCXX_USE_CXX11_ABI
#define GRAFT_INTERNAL_STD "libstdc++"
#else
#define GRAFT_INTERNAL_STD "libstdc++ with the old ABI"
#endif

// The tool looks for this text in the file, before any of its code runs.
#define GRAFT_INTERNAL_BUILD                      \
  "Graft " GRAFT_BUILD_ID ", " GRAFT_INTERNAL_STD \
  " and Abseil " GRAFT_INTERNAL_TEXT(ABSL_OPTION_INLINE_NAMESPACE_NAME)

// Opens the function that adds to a `graft::tool::Setup`, and gives an `absl::Status`.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a parameter's name.
#define GRAFT_PLUGIN(setup)                                                                \
  static absl::Status GraftSetUp(graft::tool::Setup& setup);                               \
  extern "C" [[gnu::visibility("default")]] const graft::internal::Plugin kGraftPlugin = { \
      "\1graft plug-in for " GRAFT_INTERNAL_BUILD, GraftSetUp};                            \
  static absl::Status GraftSetUp(graft::tool::Setup& setup)
// NOLINTEND(bugprone-macro-parentheses)

#pragma GCC visibility push(default)
namespace graft::internal {

struct Plugin {
  const char* build;
  absl::Status (*set_up)(tool::Setup&);
};

}  // namespace graft::internal
#pragma GCC visibility pop

#endif  // GRAFT_TOOL_PLUGIN_H_
