// What a run did to a model: the table for people, and the JSON report.

#ifndef GRAFT_LIB_TOOL_SUMMARY_H_
#define GRAFT_LIB_TOOL_SUMMARY_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graft/ir/module.h"
#include "graft/pass/pipeline.h"
#include "lib/tool/targets.h"

namespace graft::tool {

struct Measures {
  int64_t operators = 0;
  int64_t bytes = 0;  // Of the file.
  // The most of any graph.
  int64_t peak_activation_bytes = 0;
  // For a model that TFLite Micro accepts. The total is an estimate.
  std::optional<int64_t> arena_head_bytes;
  std::optional<int64_t> arena_bytes;
  // With --minimize-arena.
  std::optional<int64_t> multiplications;
  // By the operator's name. Only TFLite has versions.
  std::map<std::string, int64_t> counts;
  std::map<std::string, int> versions;
};

// All but the size of the file and the memory.
Measures Measure(const Module& module);
void MeasureArena(const Module& module, Measures& measures);

struct Summary {
  Measures before;
  Measures after;
  PipelineReport pipeline;
  // The names of the targets that were kept, and what those that were given still refuse.
  std::vector<std::string> targets;
  std::map<std::string, Outside> outside;
  // With --partition, how many operators each region has.
  std::optional<std::vector<int64_t>> regions;
};

std::string Table(const Summary& summary);
// Empty without --partition.
std::string Regions(const Summary& summary);
// What firmware that was built for the input would lack for the result.
std::vector<std::string> Notices(const Summary& summary);
// The answer to --explain.
std::string Explanation(const PipelineReport& report, const std::string& rule);
std::string ToJson(const Summary& summary, const std::vector<std::string>& warnings);

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_SUMMARY_H_
