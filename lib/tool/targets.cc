#include "lib/tool/targets.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "graft/ir/status.h"
#include "graft/tflite/targets.h"
#include "graft/tflite/tflite.h"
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

}  // namespace

absl::Status Targets::Load(const std::vector<std::string>& given, const Registry& ops) {
  were_given_ = !given.empty();
  for (const std::string& name : given) {
    if (name == "litert" || name == "micro") {
      kept_.push_back(name == "micro" ? &tflite::MicroTarget() : &tflite::LiteRtTarget());
      continue;
    }
    const absl::StatusOr<FileContents> file = LoadFile(name);
    if (!file.ok()) return Within(file.status(), "--target takes litert, micro or a JSON file");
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
  is_tflite_ = module.dialect() == tflite::kDialect;
  if (!were_given_) kept_ = tflite::TargetsAccepting(module);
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
  if (were_given_ || !is_tflite_) return text;
  if (kept_.empty()) {
    return "targets: neither litert nor micro accepts the input; --target litert says why\n";
  }
  const auto spell = [](std::string* out, const Target* target) { *out += target->name(); };
  return Cat("targets: the result stays within ", absl::StrJoin(kept_, " and ", spell),
             ", as the input did",
             WasHeldBackBy(report, "micro") ? "; --target litert would allow more\n" : "\n");
}

}  // namespace graft::tool
