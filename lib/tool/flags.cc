#include "lib/tool/flags.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <filesystem>
#include <map>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "graft/ir/status.h"
#include "lib/support/closest.h"
#include "lib/support/strings.h"
#include "lib/tool/show.h"

namespace graft::tool {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFiles = "Files";
constexpr const char* kPasses = "Choosing passes";
constexpr const char* kHardware = "Fitting a target";
constexpr const char* kMemory = "Fitting a microcontroller";
constexpr const char* kChecks = "Checking the result";
constexpr const char* kInsight = "Finding out what happened";

// CLI11 would show a switch as "--name{true}".
class HelpFormatter : public CLI::Formatter {
 public:
  std::string make_option_name(const CLI::Option* option, bool /*is_positional*/) const override {
    return option->get_name();
  }
};

// Declares flags to CLI11, and keeps the text of each one that is given.
class Parser {
 public:
  explicit Parser(const std::string& program)
      : app_("Rewrites a .tflite or .onnx model, Relay text or Graft's text form.", program) {
    app_.allow_extras();
    app_.formatter(std::make_shared<HelpFormatter>());
    app_.get_formatter()->column_width(32);
    app_.set_help_flag("-h,--help", "Explain every flag");
    app_.footer(
        "A flag without a value also takes true, false, 1 or 0.\n"
        "Exit status: 0 done, 1 the model or a check failed, 2 the command was wrong.");
  }

  void Value(const std::string& group, const std::string& name, const std::string& kind,
             const std::string& help) {
    Keep(name, app_.add_option("--" + name, CLI::callback_t(), help)
                   ->type_name(kind)
                   ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
                   ->group(group));
  }

  void Switch(const std::string& group, const std::string& name, const std::string& help) {
    switches_.push_back(name);
    Keep(name, app_.add_flag("--" + name + "{true}", help)
                   ->expected(0, 1)
                   ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
                   ->option_text(" ")
                   ->group(group));
  }

  // False if only help is wanted.
  absl::StatusOr<bool> Parse(std::vector<std::string> arguments) {
    // CLI11 would take the next argument for the value of "--flag=".
    for (size_t i = 0; i < arguments.size(); ++i) {
      std::string& argument = arguments[i];
      if (!argument.starts_with("--") || argument.find('=') != argument.size() - 1) continue;
      argument.pop_back();
      arguments.emplace(arguments.begin() + i + 1);
    }
    std::ranges::reverse(arguments);  // It takes them from the back.
    try {
      app_.parse(arguments);
    } catch (const CLI::CallForHelp&) {
      return false;
    } catch (const CLI::Error& error) {
      return Invalid(error.what());
    }
    return true;
  }

  absl::Status CheckArguments() const {
    if (app_.remaining_size() > 0) return Unexpected(app_.remaining().front());
    for (const std::string& name : switches_) {
      const std::string text = Text(name).value_or("0");
      if (text != "true" && text != "false" && text != "1" && text != "0") {
        return Invalid("--", name, " takes true, false, 1 or 0, not \"", text, "\"");
      }
    }
    return absl::OkStatus();
  }

  std::string Help() const { return app_.help(); }

  std::optional<std::string> Text(const std::string& name) const {
    const std::vector<std::string>& given = All(name);
    return given.empty() ? std::nullopt : std::optional(given.back());
  }

  bool IsOn(const std::string& name, bool by_default = false) const {
    const std::optional<std::string> text = Text(name);
    return text ? *text == "true" || *text == "1" : by_default;
  }

  absl::StatusOr<int64_t> Integer(const std::string& name) const {
    int64_t value = 0;
    if (absl::SimpleAtoi(*Text(name), &value)) return value;
    return Invalid("--", name, " takes a whole number, not \"", *Text(name), "\"");
  }

  absl::StatusOr<std::optional<double>> Bound(const std::string& name) const {
    double value = 0;
    if (!Text(name)) return std::nullopt;
    if (absl::SimpleAtod(*Text(name), &value) && value >= 0) return value;
    return Invalid("--", name, " takes a number that is not negative, not \"", *Text(name), "\"");
  }

  const std::vector<std::string>& All(const std::string& name) const {
    return options_.at(name)->results();
  }

  // Over all the times that the flag is given.
  std::vector<std::string> List(const std::string& name,
                                const char* separators = ", \t\r\n") const {
    std::vector<std::string> items;
    for (const std::string& text : All(name)) {
      for (const absl::string_view item :
           absl::StrSplit(text, absl::ByAnyChar(separators), absl::SkipWhitespace())) {
        items.emplace_back(absl::StripAsciiWhitespace(item));
      }
    }
    return items;
  }

 private:
  void Keep(const std::string& name, const CLI::Option* option) { options_[name] = option; }

  absl::Status Unexpected(const std::string& argument) const {
    if (!argument.starts_with('-')) {
      return Invalid("\"", argument, "\" belongs to no flag; the model is given as --input PATH");
    }
    std::vector<std::string> flags;
    flags.reserve(options_.size());
    for (const auto& [name, option] : options_) flags.push_back("--" + name);
    const std::string flag = argument.substr(0, argument.find('='));
    return Invalid("there is no flag ", flag,
                   DidYouMean(flag, std::vector<std::string_view>(flags.begin(), flags.end())));
  }

  CLI::App app_;
  std::map<std::string, const CLI::Option*> options_;
  std::vector<std::string> switches_;
};

void DeclarePluginFlag(Parser& parser) {
  parser.Value("Options", "plugin", "PATH",
               "Load operators, passes, targets and formats from a library");
}

void DeclareOwnFlags(Parser& parser) {
  parser.Switch("Options", "version", "Print the version");
  DeclarePluginFlag(parser);
  parser.Value(kFiles, "input", "PATH", "The model, or - for standard input. Required");
  parser.Value(kFiles, "output", "PATH",
               "The result, or - for standard output. A name ending in .graft gives the text\n"
               "form, and .dot a picture. Default: the input's name with _converted added");
  parser.Value(kFiles, "params", "PATH", "Bind a Relay model's weights from a TVM parameter file");
  parser.Switch(kFiles, "strip-comments", "Remove the comments of Relay text. Needs no --run");
  parser.Switch(kFiles, "print-types", "Write Relay text with a ty= comment on every value");
  parser.Switch(kFiles, "no-weights", "Write the text form without weights. Needs no --run");
  parser.Value(kFiles, "extract-inputs", "NAMES",
               "First cut the model, so that it starts at these tensors");
  parser.Value(kFiles, "extract-outputs", "NAMES",
               "First cut the model, so that it ends at these tensors");

  parser.Switch(kPasses, "optimize", "Run the standard passes until nothing changes");
  parser.Value(kPasses, "run", "LIST",
               "Run these passes, by name or index, once each and in order,\n"
               "after --optimize. An empty list only converts the file");
  parser.Switch(kPasses, "show", "List the passes, with their options and post hooks");
  parser.Switch(kPasses, "run-post-hooks", "After a pass, run its post hooks. Default: true");
  parser.Value(kPasses, "skip", "LIST", "Leave these passes or rules out");
  parser.Switch(kPasses, "exact", "Only make rewrites that keep every bit");
  parser.Switch(kPasses, "no-new-operators", "Only use kinds of operator that the model has");

  parser.Value(kHardware, "target", "LIST",
               "Keep the model within litert, micro or the target in a JSON file, and list what\n"
               "is outside. Default: each of the first two that accepts the input");
  parser.Switch(kHardware, "require-target", "Fail if the result is outside a --target");
  parser.Switch(kHardware, "legalize", "Rewrite what the targets refuse into what they accept");
  parser.Value(kHardware, "partition", "TARGET",
               "Last, outline the regions that this target accepts");
  parser.Value(kHardware, "partition-min-size", "N", "Leave out regions of fewer operators");

  parser.Switch(kMemory, "minimize-arena",
                "Freeze the sizes, and order, stripe and plan for the least arena");
  parser.Value(kMemory, "arena-limit", "BYTES", "The same, but do the least that fits, or fail");
  parser.Value(kMemory, "max-extra-compute", "PERCENT",
               "The most multiplications that those may add. Default: 10");
  parser.Switch(kMemory, "minimize-flash",
                "Freeze the sizes, and drop what TFLite Micro never reads");
  parser.Value(kMemory, "memory-plot", "PATH", "Draw the result's buffers over time, as SVG");

  parser.Switch(kChecks, "run-after-optimize", "Run the result once on dummy inputs");
  parser.Switch(kChecks, "verify", "Compare the model before and after on seeded inputs");
  parser.Switch(kChecks, "verify-each",
                "Compare each rewrite with what it replaced, and name the first wrong one");
  parser.Value(kChecks, "verify-steps", "N",
               "The most that a quantized output may differ, even after lossy passes");
  parser.Value(kChecks, "verify-tolerance", "X",
               "The same for other outputs, as a share of their largest value");
  parser.Value(kChecks, "verify-inputs", "PATH", "Compare on the arrays of a .npz file");
  parser.Switch(kChecks, "verify-strict", "Fail if anything could not be checked");
  parser.Value(kChecks, "compare", "PATH", "Compare the input with this model, and write nothing");
  parser.Switch(kChecks, "check-rules",
                "Look for counterexamples to the rules of --run, --optimize or all passes.\n"
                "Needs no --input");
  parser.Value(
      kChecks, "interpreter", "NAME",
      "What --run-after-optimize and --verify use: litert, micro, onnxruntime or builtin.\n"
      "Default: LiteRT or ONNX Runtime where installed");

  parser.Value(kInsight, "report", "PATH", "Write sizes, and each rule's counts and time, as JSON");
  parser.Value(kInsight, "explain", "RULE", "Say where a rule nearly matched, and what stopped it");
  parser.Value(kInsight, "max-rewrites", "N", "Stop after N rewrites, to bisect");
}

absl::Status DeclarePassFlags(const PassRegistry& passes, Parser& parser) try {
  for (const Pass* pass : passes.passes()) {
    for (const PassOption& option : pass->options) {
      const std::string group = Cat("Options of ", pass->name);
      const Attr::Kind kind = option.default_value.kind();
      if (kind == Attr::Kind::kBool) {
        parser.Switch(group, FlagName(*pass, option), Describe(option));
      } else {
        parser.Value(group, FlagName(*pass, option), kind == Attr::Kind::kInt ? "N" : "TEXT",
                     Describe(option));
      }
    }
  }
  return absl::OkStatus();
} catch (const CLI::Error& error) {
  return Invalid("an option of a pass cannot be a flag: ", error.what());
}

absl::Status ReadPassFlags(const Parser& parser, const PassRegistry& passes, Attrs& values) {
  for (const Pass* pass : passes.passes()) {
    for (const PassOption& option : pass->options) {
      const std::string name = FlagName(*pass, option);
      if (!parser.Text(name)) continue;
      if (option.default_value.kind() == Attr::Kind::kBool) {
        values.Set(name, parser.IsOn(name));
      } else if (option.default_value.kind() == Attr::Kind::kInt) {
        GRAFT_ASSIGN_OR_RETURN(const int64_t value, parser.Integer(name));
        values.Set(name, value);
      } else {
        values.Set(name, *parser.Text(name));
      }
    }
  }
  return absl::OkStatus();
}

std::vector<std::string_view> RuleNames(const PassRegistry& passes) {
  std::vector<std::string_view> names;
  for (const Pass* pass : passes.passes()) {
    for (const Stage& stage : pass->stages) {
      for (const Rule& known : stage.rules) names.emplace_back(known.name());
    }
  }
  return names;
}

absl::Status CheckNames(const std::vector<std::string>& list, const PassRegistry& passes,
                        bool takes_rules) {
  for (const std::string& name : list) {
    absl::Status status = passes.Find(name).status();
    if (status.ok()) continue;
    if (!takes_rules) return status;
    std::vector<std::string_view> names = RuleNames(passes);
    if (std::ranges::count(names, name) > 0) continue;
    for (const Pass* pass : passes.passes()) names.emplace_back(pass->name);
    return Invalid("there is no pass or rule named \"", name, "\"", DidYouMean(name, names));
  }
  return absl::OkStatus();
}

absl::Status ReadMemoryGoals(const Parser& parser, Flags& flags) {
  flags.minimize_arena = parser.IsOn("minimize-arena") || parser.Text("arena-limit");
  flags.minimize_flash = parser.IsOn("minimize-flash");
  for (const std::string name : {"arena-limit", "max-extra-compute"}) {
    if (!parser.Text(name)) continue;
    GRAFT_ASSIGN_OR_RETURN(const int64_t number, parser.Integer(name));
    if (number < 0) return Invalid("--", name, " cannot be negative");
    if (!flags.minimize_arena)
      return Invalid("--", name, " needs --minimize-arena or --arena-limit");
    if (name == "arena-limit") flags.arena_limit = number;
    flags.pipeline.flags.Set("compute-in-stripes-" + name, number);
  }
  return absl::OkStatus();
}

absl::Status ReadSteps(const Parser& parser, Flags& flags) {
  GRAFT_RETURN_IF_ERROR(ReadMemoryGoals(parser, flags));
  flags.optimize = parser.IsOn("optimize");
  if (parser.Text("run")) flags.run = parser.List("run");
  flags.legalize = parser.IsOn("legalize");
  flags.partition = parser.Text("partition").value_or("");
  if (parser.Text("partition") == "") return Invalid("--partition needs a target");
  if (parser.Text("partition-min-size")) {
    GRAFT_ASSIGN_OR_RETURN(flags.partition_min_size, parser.Integer("partition-min-size"));
    if (flags.partition.empty()) return Invalid("--partition-min-size needs --partition");
    if (flags.partition_min_size < 0) return Invalid("--partition-min-size cannot be negative");
  }
  for (const auto& [name, list] : {std::pair("extract-inputs", &flags.extract_inputs),
                                   {"extract-outputs", &flags.extract_outputs}}) {
    *list = parser.List(name, ",\n");
    if (parser.Text(name) && list->empty()) return Invalid("--", name, " needs names of tensors");
  }
  if (flags.compare.empty()) {
    const bool has_work = flags.rewrites() || flags.strip_comments || flags.no_weights ||
                          !flags.memory_plot.empty() || flags.check_rules;
    return has_work ? absl::OkStatus() : Invalid("give --optimize, --run or --legalize");
  }
  if (flags.rewrites() || parser.Text("output") || parser.Text("report")) {
    return Invalid(
        "--compare changes and writes nothing, so it takes no --optimize, --run, --output or "
        "the like");
  }
  return absl::OkStatus();
}

absl::Status ReadPipeline(const Parser& parser, const Setup& setup, Flags& flags) {
  PipelineOptions& pipeline = flags.pipeline;
  pipeline.skip = parser.List("skip");
  GRAFT_RETURN_IF_ERROR(CheckNames(parser.List("run"), setup.passes, flags.check_rules));
  GRAFT_RETURN_IF_ERROR(CheckNames(pipeline.skip, setup.passes, /*takes_rules=*/true));
  pipeline.run_post_hooks = parser.IsOn("run-post-hooks", /*by_default=*/true);
  pipeline.no_new_operators = parser.IsOn("no-new-operators");
  if (parser.IsOn("exact")) pipeline.allow = Exactness::kExact;
  pipeline.time_rules = !flags.report.empty();
  if (parser.Text("max-rewrites")) {
    GRAFT_ASSIGN_OR_RETURN(pipeline.max_rewrites, parser.Integer("max-rewrites"));
    if (*pipeline.max_rewrites < 0) return Invalid("--max-rewrites cannot be negative");
  }
  if (parser.Text("explain")) {
    pipeline.explain = *parser.Text("explain");
    const std::vector<std::string_view> rules = RuleNames(setup.passes);
    if (std::ranges::count(rules, pipeline.explain) == 0)
      return Invalid("there is no rule ", pipeline.explain, DidYouMean(pipeline.explain, rules));
  }
  return ReadPassFlags(parser, setup.passes, pipeline.flags);
}

absl::Status ReadPaths(const Parser& parser, Flags& flags) {
  if (!parser.Text("input")) return Invalid("--input is required");
  for (const auto& [name, path] : {std::pair("input", &flags.input),
                                   {"output", &flags.output},
                                   {"report", &flags.report},
                                   {"memory-plot", &flags.memory_plot},
                                   {"params", &flags.params},
                                   {"compare", &flags.compare},
                                   {"verify-inputs", &flags.verify_inputs}}) {
    if (parser.Text(name) == "") return Invalid("--", name, " needs a path");
    *path = parser.Text(name).value_or("");
  }
  if (flags.output.empty() && flags.input == kStandardStream) flags.output = kStandardStream;
  if (flags.output.empty()) {
    fs::path path = flags.input;
    const std::string ending = flags.no_weights ? ".graft" : path.extension().string();
    flags.output = path.replace_filename(path.stem().string() + "_converted" + ending);
  }
  for (const auto& [name, path, other] : {std::tuple("report", flags.report, flags.memory_plot),
                                          {"memory-plot", flags.memory_plot, flags.report}}) {
    if (path.empty()) continue;
    const bool hits_input = flags.input != kStandardStream && IsSameFile(path, flags.input);
    if (hits_input || IsSameFile(path, flags.output) || IsSameFile(path, other) ||
        IsSameFile(path, flags.params) || IsSameFile(path, flags.verify_inputs)) {
      return Invalid("--", name, " needs a path of its own");
    }
  }
  return absl::OkStatus();
}

absl::Status ReadChecks(const Parser& parser, Flags& flags) {
  flags.targets = parser.List("target", ",");
  flags.require_target = parser.IsOn("require-target");
  const bool has_target = !flags.targets.empty() || !flags.partition.empty();
  if (flags.legalize && !has_target) return Invalid("--legalize needs --target or --partition");
  if ((flags.require_target && !has_target) || (parser.Text("target") && flags.targets.empty())) {
    return Invalid("--target needs litert, micro or a JSON file");
  }
  GRAFT_ASSIGN_OR_RETURN(flags.verify_steps, parser.Bound("verify-steps"));
  GRAFT_ASSIGN_OR_RETURN(flags.verify_tolerance, parser.Bound("verify-tolerance"));
  flags.verify_strict = parser.IsOn("verify-strict");
  flags.verify = flags.verify || flags.verify_steps || flags.verify_tolerance ||
                 !flags.verify_inputs.empty() || !flags.compare.empty() ||
                 (flags.verify_strict && !flags.verify_each && !flags.run_after_optimize);
  const std::optional<std::string> name = parser.Text("interpreter");
  if (name == "litert") flags.interpreter = Interpreter::kLiteRt;
  if (name == "micro") flags.interpreter = Interpreter::kMicro;
  if (name == "onnxruntime") flags.interpreter = Interpreter::kOnnxRuntime;
  if (name == "builtin") flags.interpreter = Interpreter::kBuiltin;
  if (name && flags.interpreter == Interpreter::kBest) {
    return Invalid("--interpreter takes litert, micro, onnxruntime or builtin, not \"", *name,
                   "\"");
  }
  if (flags.verify_inputs.empty()) return absl::OkStatus();
  return name == "builtin"
             ? Invalid("--verify-inputs needs the interpreter litert, micro or onnxruntime")
             : absl::OkStatus();
}

}  // namespace

bool IsSameFile(const std::string& a, const std::string& b) {
  std::error_code error;
  const fs::path first = fs::weakly_canonical(fs::absolute(a, error), error);
  return !error && first == fs::weakly_canonical(fs::absolute(b, error), error);
}

absl::StatusOr<std::vector<std::string>> PluginPaths(std::vector<std::string> arguments) {
  const auto is_flag = [](const std::string& argument) { return argument.starts_with("--plugin"); };
  if (std::ranges::none_of(arguments, is_flag)) return std::vector<std::string>();
  Parser parser("");
  DeclarePluginFlag(parser);
  GRAFT_RETURN_IF_ERROR(parser.Parse(std::move(arguments)).status());
  if (parser.Text("plugin") == "") return Invalid("--plugin needs a path");
  return parser.All("plugin");
}

absl::StatusOr<Flags> ParseFlags(const std::string& program, std::vector<std::string> arguments,
                                 const Setup& setup) {
  Parser parser(program);
  DeclareOwnFlags(parser);
  GRAFT_RETURN_IF_ERROR(DeclarePassFlags(setup.passes, parser));
  GRAFT_ASSIGN_OR_RETURN(const bool has_work, parser.Parse(std::move(arguments)));
  if (!has_work) return Flags{.answer = parser.Help()};
  GRAFT_RETURN_IF_ERROR(parser.CheckArguments());
  if (parser.IsOn("show")) return Flags{.answer = ShowPasses(setup.passes)};
  if (parser.IsOn("version")) return Flags{.answer = Cat(program, " (Graft) " GRAFT_VERSION "\n")};

  Flags flags = {.strip_comments = parser.IsOn("strip-comments"),
                 .print_types = parser.IsOn("print-types"),
                 .no_weights = parser.IsOn("no-weights"),
                 .run_after_optimize = parser.IsOn("run-after-optimize"),
                 .verify = parser.IsOn("verify"),
                 .verify_each = parser.IsOn("verify-each"),
                 .check_rules = parser.IsOn("check-rules")};
  if (flags.check_rules && (parser.Text("input") || parser.Text("output"))) {
    return Invalid("--check-rules makes up its own graphs; --verify-each checks rules on a model");
  }
  if (!flags.check_rules) GRAFT_RETURN_IF_ERROR(ReadPaths(parser, flags));
  GRAFT_RETURN_IF_ERROR(ReadSteps(parser, flags));
  GRAFT_RETURN_IF_ERROR(ReadPipeline(parser, setup, flags));
  GRAFT_RETURN_IF_ERROR(ReadChecks(parser, flags));
  return flags;
}

}  // namespace graft::tool
