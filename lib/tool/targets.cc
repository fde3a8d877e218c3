#include "lib/tool/targets.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "graft/ir/status.h"
#include "graft/rewrite/meaning.h"
#include "graft/tool/target_file.h"
#include "lib/support/strings.h"
#include "lib/support/system.h"
#include "lib/tool/console.h"

namespace graft::tool {
namespace {

bool WasHeldBackBy(const PipelineReport& report, const std::string& target) {
  return std::ranges::any_of(report.passes, [&](const PassReport& pass) {
    return std::ranges::any_of(pass.report.rules, [&](const RuleReport& rule) {
      return rule.blocked_by_target.contains(target);
    });
  });
}

// Those of all dialects, or of one.
std::vector<const Target*> BuiltInTargets(const Registry& ops,
                                          const std::string* dialect = nullptr) {
  std::vector<const Target*> targets;
  for (const Dialect* each : Dialects(ops)) {
    if (dialect != nullptr && each->name != *dialect) continue;
    for (const auto get : each->targets) targets.push_back(&get());
  }
  return targets;
}

std::string Names(const std::vector<const Target*>& targets, const char* separator) {
  return absl::StrJoin(targets, separator,
                       [](std::string* out, const Target* target) { *out += target->name(); });
}

void AddOnce(const Target* target, std::vector<const Target*>& targets) {
  if (target != nullptr && std::ranges::count(targets, target) == 0) targets.push_back(target);
}

}  // namespace

absl::StatusOr<const Target*> Targets::Find(const std::string& name, const char* flag,
                                            const Setup& setup) {
  std::vector<const Target*> known = BuiltInTargets(setup.ops);
  for (const auto& target : setup.targets) known.push_back(target.get());
  for (const Target* target : given_) AddOnce(target, known);
  if (const auto found = std::ranges::find(known, name, &Target::name); found != known.end())
    return *found;
  const absl::StatusOr<FileContents> file = LoadFile(name);
  if (!file.ok())
    return Within(file.status(), flag, " takes ", Names(known, ", "), " or a JSON file");
  absl::StatusOr<Target> target =
      ParseTarget(file->text(), std::filesystem::path(name).stem(), setup.ops);
  if (!target.ok()) return Within(target.status(), name);
  return &loaded_.emplace_back(*std::move(target));
}

absl::Status Targets::Load(const Flags& flags, const Setup& setup) {
  for (const std::string& name : flags.targets) {
    GRAFT_ASSIGN_OR_RETURN(const Target* target, Find(name, "--target", setup));
    given_.push_back(target);
    if (IsSameFile(name, flags.partition)) partition_ = target;
  }
  if (partition_ == nullptr && !flags.partition.empty()) {
    GRAFT_ASSIGN_OR_RETURN(partition_, Find(flags.partition, "--partition", setup));
  }
  for (const Target* target : given_) AddOnce(target, named_);
  AddOnce(partition_, named_);
  for (const Target* target : named_) {
    if (std::ranges::count(named_, target->name(), &Target::name) > 1)
      return Invalid("two targets are named ", target->name());
  }
  kept_ = named_;
  return absl::OkStatus();
}

void Targets::Choose(const Module& module) {
  if (!given_.empty()) return;
  // What a partition leaves outside must still run where it did.
  kept_ = AcceptingTargets(module);
  AddOnce(partition_, kept_);
  if (partition_ == nullptr) offered_ = BuiltInTargets(module.registry(), &module.dialect());
}

std::map<std::string, Outside> Targets::FindOutside(const Module& module) const {
  std::map<std::string, Outside> all;
  for (const Target* target : named_) {
    Outside& outside = all[target->name()];
    for (const auto& [node, reason] : target->Refusals(module)) ++outside[{node.op().name, reason}];
  }
  return all;
}

std::string Targets::Describe(const std::map<std::string, Outside>& outside,
                              const PipelineReport& report) const {
  std::string text;
  for (const auto& [name, refused] : outside) {
    Append(text, "the target ", Printable(name),
           refused.empty() ? " accepts the result\n" : " refuses:\n");
    for (const auto& [what, count] : refused) {
      Append(text, Printable(Cat("  ", count, " ", what.first, ": ", what.second)), "\n");
    }
  }
  if (offered_.empty()) return text;
  const std::string& widest = offered_.front()->name();
  if (kept_.empty()) {
    return Cat("targets: neither ", Names(offered_, " nor "), " accepts the input; --target ",
               widest, " says why\n");
  }
  const auto holds_back = [&](const Target* target) {
    return target->name() != widest && WasHeldBackBy(report, target->name());
  };
  return Cat("targets: the result stays within ", Names(kept_, " and "), ", as the input did",
             std::ranges::any_of(kept_, holds_back)
                 ? Cat("; --target ", widest, " would allow more\n")
                 : "\n");
}

}  // namespace graft::tool
