#include "lib/tool/targets.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "graft/ir/status.h"
#include "graft/rewrite/meaning.h"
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

}  // namespace

absl::Status Targets::Load(const std::vector<std::string>& given, const Registry& ops) {
  were_given_ = !given.empty();
  for (const std::string& name : given) {
    const std::vector<const Target*> built_in = BuiltInTargets(ops);
    if (const auto known = std::ranges::find(built_in, name, &Target::name);
        known != built_in.end()) {
      kept_.push_back(*known);
      continue;
    }
    const absl::StatusOr<FileContents> file = LoadFile(name);
    if (!file.ok())
      return Within(file.status(), "--target takes ", Names(built_in, ", "), " or a JSON file");
    absl::StatusOr<Target> target =
        ParseTarget(file->text(), std::filesystem::path(name).stem(), ops);
    if (!target.ok()) return Within(target.status(), name);
    const auto is_namesake = [&](const Target* other) { return other->name() == target->name(); };
    if (std::ranges::any_of(kept_, is_namesake))
      return Invalid("two targets are named ", target->name());
    kept_.push_back(&loaded_.emplace_back(*std::move(target)));
  }
  return absl::OkStatus();
}

void Targets::Choose(const Module& module) {
  if (were_given_) return;
  offered_ = BuiltInTargets(module.registry(), &module.dialect());
  kept_ = AcceptingTargets(module);
}

std::map<std::string, Outside> Targets::FindOutside(const Module& module) const {
  std::map<std::string, Outside> all;
  if (!were_given_) return all;
  for (const Target* target : kept_) {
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
