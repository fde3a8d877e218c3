// The JSON of --report.

#include <chrono>
#include <nlohmann/json.hpp>

#include "lib/tool/summary.h"

namespace graft::tool {
namespace {

using Json = nlohmann::json;

double Seconds(std::chrono::duration<double> time) { return time.count(); }

Json Describe(const Measures& measures) {
  Json json = {{"operators", measures.operators},
               {"bytes", measures.bytes},
               {"peak_activation_bytes", measures.peak_activation_bytes},
               {"operator_counts", measures.counts},
               {"operator_versions", measures.versions}};
  if (measures.arena_head_bytes) json["micro_arena_head_bytes"] = *measures.arena_head_bytes;
  if (measures.arena_bytes) json["micro_arena_bytes"] = *measures.arena_bytes;
  if (measures.multiplications) json["multiplications"] = *measures.multiplications;
  return json;
}

Json Describe(const RuleReport& rule) {
  return {{"name", rule.name},
          {"attempts", rule.attempts},
          {"accepted", rule.accepted},
          {"commits", rule.commits},
          {"declined", rule.declined},
          {"blocked_by_claim", rule.blocked_by_claim},
          {"blocked_by_outside_user", rule.blocked_by_outside_user},
          {"blocked_by_target", rule.blocked_by_target},
          {"unvisited", rule.unvisited},
          {"exactness", std::string(ExactnessName(rule.exactness))},
          {"seconds", Seconds(rule.time)}};
}

Json Describe(const PassReport& pass) {
  Json json = {{"name", pass.name},
               {"commits", pass.report.commits},
               {"operators_removed", pass.operators_removed},
               {"seconds", Seconds(pass.time)},
               {"rules", Json::array()}};
  for (const RuleReport& rule : pass.report.rules) json["rules"].push_back(Describe(rule));
  for (const NearMiss& miss : pass.report.near_misses)
    json["near_misses"].push_back(ToString(miss));
  return json;
}

}  // namespace

std::string ToJson(const Summary& summary, const std::vector<std::string>& warnings) {
  Json json = {{"before", Describe(summary.before)},
               {"after", Describe(summary.after)},
               {"commits", summary.pipeline.commits},
               {"reached_max_rewrites", summary.pipeline.reached_max_rewrites},
               {"passes", Json::array()},
               {"notices", Notices(summary)},
               {"warnings", warnings}};
  for (const PassReport& pass : summary.pipeline.passes) json["passes"].push_back(Describe(pass));
  if (summary.regions) json["regions"] = *summary.regions;
  json["targets"] = Json::array();
  for (const std::string& name : summary.targets) {
    Json refused = Json::array();
    const auto outside = summary.outside.find(name);
    for (const auto& [what, count] :
         outside != summary.outside.end() ? outside->second : Outside()) {
      refused.push_back({{"operator", what.first}, {"reason", what.second}, {"count", count}});
    }
    json["targets"].push_back({{"name", name}, {"refused", refused}});
  }
  // Names from a model need not be UTF-8.
  return json.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + "\n";
}

}  // namespace graft::tool
