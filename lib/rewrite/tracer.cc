#include <algorithm>

#include "graft/ir/text.h"
#include "graft/rewrite/observer.h"
#include "lib/support/strings.h"

namespace graft {

Outcome Tracer::BeforeCommit(const Commit& commit) {
  before_ = Cat(commit.rule.name(), " at ", commit.root_label, " (",
                ExactnessName(commit.exactness), ")\n");
  if (commit.changes.empty() && commit.root) Append(before_, "  - ", ToString(commit.root), "\n");
  for (const Commit::Change& change : commit.changes) {
    Append(before_, "  - ", ToString(change.before.node()), "\n");
  }
  return Accept();
}

absl::Status Tracer::AfterCommit(const Commit& commit) {
  std::string text = before_;
  for (const Node node : commit.created) Append(text, "  + ", ToString(node), "\n");
  for (const Commit::Change& change : commit.changes) {
    const Node after = change.after.node();
    if (!after || std::ranges::find(commit.created, after) != commit.created.end()) continue;
    Append(text, change.before == change.after ? "  + " : "  = ", ToString(after), "\n");
  }
  sink_(text);
  return absl::OkStatus();
}

}  // namespace graft
