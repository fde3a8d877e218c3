// Stand-ins that refuse, for the parts that the command line calls and the tree does not have yet.

#include "graft/eval/compare.h"
#include "graft/patterns/checker.h"
#include "lib/support/strings.h"

namespace graft {
#ifdef NO_SEMANTICS
namespace tflite {
void AddSemantics(OpDef&) {}
}  // namespace tflite
#endif
#ifdef NO_COMPARE
Difference Compare(const Tensor& a, const Tensor& b) {
  return {.kind = a == b ? Difference::Kind::kNone : Difference::Kind::kLarger};
}
std::string ToString(const Difference& d) {
  return d.kind == Difference::Kind::kNone ? "the same" : "different";
}
absl::StatusOr<std::vector<OutputDifference>> Compare(const Module&, const Module&,
                                                      const CompareOptions&) {
  return Unimplemented("it is not built yet");
}
#endif
#ifdef NO_CHECKER
struct RewriteChecker::State {};
RewriteChecker::RewriteChecker(uint64_t) {}
RewriteChecker::~RewriteChecker() = default;
Outcome RewriteChecker::BeforeCommit(const Commit&) { return Unimplemented("not built yet"); }
absl::Status RewriteChecker::AfterCommit(const Commit&) { return absl::OkStatus(); }
#endif
}  // namespace graft

#ifdef NO_RELAY
#include "lib/tool/pending/graft/relay/relay.h"
namespace graft::relay {
absl::Status RegisterOps(Registry&) { return absl::OkStatus(); }
bool IsRelayText(std::string_view) { return false; }
std::string StripComments(std::string_view text) { return std::string(text); }
absl::StatusOr<Module> Read(const Registry&, std::string_view, const ReadOptions&) {
  return Unimplemented("Relay is not built yet");
}
absl::StatusOr<std::string> Write(const Module&, const WriteOptions&) {
  return Unimplemented("Relay is not built yet");
}
}  // namespace graft::relay
#endif
