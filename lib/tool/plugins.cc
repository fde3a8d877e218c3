#include "lib/tool/plugins.h"

#include <set>
#include <string_view>

#include "graft/ir/status.h"
#include "graft/tool/plugin.h"
#include "lib/support/strings.h"
#include "lib/support/system.h"
#include "lib/tool/flags.h"

namespace graft::tool {
namespace {

// Merely loading a library of another build would run its initializers.
absl::Status CheckBuild(const std::string& path) {
  constexpr std::string_view kMark = "\1graft plug-in for ";
  constexpr size_t kLongestBuild = 200;
  if (path.ends_with(".py"))
    return Invalid(path, " is written in Python: use the graft-opt that pip installs");
  GRAFT_ASSIGN_OR_RETURN(const FileContents file, LoadFile(path));
  const size_t mark = file.text().find(kMark);
  if (mark == std::string_view::npos)
    return Invalid(path, " is no plug-in: it has no GRAFT_PLUGIN");
  std::string_view build = file.text().substr(mark + kMark.size(), kLongestBuild);
  build = build.substr(0, build.find('\0'));
  if (build == GRAFT_INTERNAL_BUILD) return absl::OkStatus();
  return Invalid("the plug-in ", path, " was built for ", build,
                 ", but this is " GRAFT_INTERNAL_BUILD "; build it again with graft_plugin()");
}

}  // namespace

absl::Status LoadPlugins(const std::vector<std::string>& arguments, Setup& setup) {
  GRAFT_ASSIGN_OR_RETURN(const std::vector<std::string> paths, PluginPaths(arguments));
  std::set<const void*> loaded;
  for (const std::string& path : paths) {
    GRAFT_RETURN_IF_ERROR(CheckBuild(path));
    GRAFT_ASSIGN_OR_RETURN(const void* symbol, LoadSymbol(path, "kGraftPlugin"));
    if (!loaded.insert(symbol).second) continue;
    const absl::Status status = static_cast<const internal::Plugin*>(symbol)->set_up(setup);
    if (!status.ok()) return Within(status, "the plug-in ", path);
  }
  return absl::OkStatus();
}

}  // namespace graft::tool
