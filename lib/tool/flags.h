// What the command line asks for.

#ifndef GRAFT_LIB_TOOL_FLAGS_H_
#define GRAFT_LIB_TOOL_FLAGS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/pass/pipeline.h"
#include "graft/tool/tool.h"

namespace graft::tool {

// The path that stands for standard input or output.
inline constexpr std::string_view kStandardStream = "-";

enum class Interpreter : uint8_t { kBest, kLiteRt, kMicro, kOnnxRuntime, kBuiltin };

struct Flags {
  // The answer to --help, --show or --version. With one, nothing else is to be done.
  std::optional<std::string> answer;

  std::string input;
  std::string output;
  std::string report;
  std::string memory_plot;
  std::string params;
  bool optimize = false;
  std::optional<std::vector<std::string>> run;
  bool legalize = false;
  std::string partition;
  int64_t partition_min_size = 1;
  bool minimize_arena = false;
  std::optional<int64_t> arena_limit;
  bool minimize_flash = false;
  std::vector<std::string> extract_inputs;
  std::vector<std::string> extract_outputs;
  PipelineOptions pipeline;
  bool strip_comments = false;
  bool print_types = false;
  bool no_weights = false;
  bool run_after_optimize = false;
  bool verify = false;
  bool verify_each = false;
  Interpreter interpreter = Interpreter::kBest;
  std::vector<std::string> targets;
  bool require_target = false;
  std::string compare;
  std::string verify_inputs;
  std::optional<double> verify_steps;
  std::optional<double> verify_tolerance;
  bool verify_strict = false;
  bool check_rules = false;

  bool extracts() const { return !extract_inputs.empty() || !extract_outputs.empty(); }
  bool freezes() const { return minimize_arena || minimize_flash; }
  // Whether anything but --optimize and the memory passes may change what the model needs.
  bool does_more() const { return run || legalize || !partition.empty() || extracts(); }
  bool rewrites() const { return optimize || freezes() || does_more(); }
};

bool IsSameFile(const std::string& a, const std::string& b);

// The paths of --plugin, which come first as plug-ins add flags.
absl::StatusOr<std::vector<std::string>> PluginPaths(std::vector<std::string> arguments);

// Any error means that the command is wrong. `arguments` lack the program's name.
absl::StatusOr<Flags> ParseFlags(const std::string& program, std::vector<std::string> arguments,
                                 const Setup& setup);

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_FLAGS_H_
