#include "lib/pass/plan.h"

#include <algorithm>
#include <utility>

#include "graft/ir/status.h"
#include "lib/pattern/presence.h"
#include "lib/pattern/program.h"
#include "lib/support/strings.h"

namespace graft::internal {

void Census::Take(const Module& module) {
  const Registry::Table& table = module.registry().table();
  // The last entry counts the operators that the registry lacks.
  counts_.assign(table.ops.size() + 1, 0);
  for (int i = 0; i < module.num_graphs(); ++i) {
    const Storage& storage = module.graph(i).storage();
    for (Id id = storage.operators.first; id != 0; id = storage[id].next) {
      ++counts_[std::min<size_t>(storage[id].op, table.ops.size())];
    }
  }
  operators_ = counts_.back();
  for (size_t id = kFirstOperator; id < table.ops.size(); ++id) {
    if (counts_[id] == 0) continue;
    if (!table.ops[id]->has(Trait::kStorage)) operators_ += counts_[id];
    if (std::ranges::count(so_far_, id) == 0) so_far_.push_back(id);
  }
}

bool Census::HasAnyOf(std::span<const OpId> ops) const {
  return std::ranges::any_of(ops, [&](OpId op) { return counts_[op] > 0; });
}

absl::StatusOr<std::vector<PreparedStage>> PreparedStage::AllOf(
    const Pass& pass, const Module& module, const std::function<bool(const Rule&)>& is_skipped,
    std::string_view explained) {
  std::vector<PreparedStage> all;
  for (const Stage& stage : pass.stages) {
    if (!stage.dialect.empty() && stage.dialect != module.dialect()) continue;
    if (!stage.joins_previous || all.empty() || all.back().stage_->lowers != stage.lowers)
      all.push_back(PreparedStage(stage));
    for (const Rule& rule : stage.rules) {
      if (is_skipped(rule)) continue;
      all.back().rules_.push_back(&rule);
      all.back().is_explained_ |= !explained.empty() && rule.name() == explained;
    }
  }
  for (PreparedStage& each : all) {
    each.is_compiled_.resize(each.rules_.size());
    GRAFT_RETURN_IF_ERROR(each.FindNeeds(module.registry()));
    if (!each.is_lazy()) GRAFT_RETURN_IF_ERROR(each.Update(module.registry(), {}).status());
  }
  return all;
}

absl::Status PreparedStage::FindNeeds(const Registry& registry) {
  if (stage_->needs_root) {
    GRAFT_ASSIGN_OR_RETURN(const ProgramPtr program,
                           CompileProgram(registry, stage_->needs_root->term()));
    needs_ = RootOperators(*program);
    if (!needs_) return absl::OkStatus();
  }
  for (const std::string& op : stage_->needs) {
    if (registry.Find(op) == nullptr)
      return Invalid("it needs the operator ", op, ", which is not registered");
    (needs_ ? *needs_ : needs_.emplace()).push_back(registry.table().Find(op));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> PreparedStage::Update(const Registry& registry, const Census& census) {
  const std::span<const OpId> kinds = census.kinds_so_far();
  if (std::exchange(kinds_seen_, kinds.size()) == kinds.size()) return false;
  bool has_grown = false;
  for (size_t i = 0; i < rules_.size(); ++i) {
    if (is_compiled_[i]) continue;
    is_compiled_[i] = !is_lazy() || is_explained_ ||
                      CanMatchAmong(*rules_[i]->pattern().term(), registry.table(), kinds);
    has_grown |= is_compiled_[i];
  }
  if (!has_grown) return false;
  std::vector<Rule> wanted;
  for (size_t i = 0; i < rules_.size(); ++i) {
    if (is_compiled_[i]) wanted.push_back(*rules_[i]);
  }
  GRAFT_ASSIGN_OR_RETURN(compiled_, RuleSet::Compile(registry, std::move(wanted)));
  bookmarks_.clear();
  return true;
}

}  // namespace graft::internal
