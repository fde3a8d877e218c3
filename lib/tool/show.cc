#include "lib/tool/show.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "lib/support/strings.h"

namespace graft::tool {

std::string ShowPasses(const PassRegistry& passes) {
  size_t width = 0;
  for (const Pass* pass : passes.passes()) {
    width = std::max(width, absl::StrFormat("[%2d] %s", *pass->index, pass->name).size());
  }
  std::string text = "Available TFlite graph passes:\n";
  for (const Pass* pass : passes.passes()) {
    absl::StrAppendFormat(&text, "%-*s - %s\n", width,
                          absl::StrFormat("[%2d] %s", *pass->index, pass->name), pass->description);
    if (!pass->options.empty()) text += "       Options:\n";
    for (const PassOption& option : pass->options) {
      Append(text, "         --", FlagName(*pass, option), " - ", Describe(option), "\n");
    }
    if (pass->post_hooks.empty()) continue;
    Append(text, "       Post hooks: ", absl::StrJoin(pass->post_hooks, ", "), "\n");
  }
  return text;
}

std::string Describe(const PassOption& option) {
  const Attr& value = option.default_value;
  if (value == Attr(false) || value == Attr("")) return option.description;
  return Cat(option.description, " (default: ", ToString(value), ")");
}

}  // namespace graft::tool
