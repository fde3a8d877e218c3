// The stages of a pass, made ready for one module.

#ifndef GRAFT_LIB_PASS_PLAN_H_
#define GRAFT_LIB_PASS_PLAN_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/pass/pass.h"
#include "lib/ir/op_table.h"
#include "lib/rewrite/driver.h"

namespace graft::internal {

// The operators of a module.
class Census {
 public:
  void Take(const Module& module);

  // Without those that stand for stored data.
  int64_t operators() const { return operators_; }
  bool HasAnyOf(std::span<const OpId> ops) const;
  // Every registered kind that the module has had at any census.
  std::span<const OpId> kinds_so_far() const { return so_far_; }

 private:
  std::vector<int64_t> counts_;  // By id.
  std::vector<OpId> so_far_;
  int64_t operators_ = 0;
};

class PreparedStage {
 public:
  // One for each set of rules that the pass has for the module, less those that are skipped.
  static absl::StatusOr<std::vector<PreparedStage>> AllOf(
      const Pass& pass, const Module& module, const std::function<bool(const Rule&)>& is_skipped,
      std::string_view explained);

  const Stage& stage() const { return *stage_; }
  std::span<const Rule* const> rules() const { return rules_; }
  bool is_explained() const { return is_explained_; }
  bool IsNeeded(const Census& census) const {
    return is_explained_ || !needs_ || census.HasAnyOf(*needs_);
  }

  // Compiles the further rules that may match by now, and says whether there were any.
  absl::StatusOr<bool> Update(const Registry& registry, const Census& census);
  // Nothing while no rule can match.
  const std::optional<RuleSet>& compiled() const { return compiled_; }
  Bookmarks& bookmarks() { return bookmarks_; }

 private:
  explicit PreparedStage(const Stage& stage) : stage_(&stage) {}

  // A chain of lowerings may pass through operators that the module never has.
  bool is_lazy() const { return stage_->is_lazy && !stage_->lowers; }
  absl::Status FindNeeds(const Registry& registry);

  const Stage* stage_;
  std::vector<const Rule*> rules_;
  std::vector<bool> is_compiled_;
  std::optional<size_t> kinds_seen_;
  bool is_explained_ = false;
  std::optional<std::vector<OpId>> needs_;
  std::optional<RuleSet> compiled_;
  Bookmarks bookmarks_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_PASS_PLAN_H_
