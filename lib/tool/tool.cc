#include "graft/tool/tool.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <new>
#include <optional>
#include <utility>

#include "graft/ir/status.h"
#include "graft/patterns/generic.h"
#include "graft/rewrite/surgery.h"
#include "lib/support/strings.h"
#include "lib/support/system.h"
#include "lib/tool/arena.h"
#include "lib/tool/built_in.h"
#include "lib/tool/check.h"
#include "lib/tool/check_rules.h"
#include "lib/tool/console.h"
#include "lib/tool/flags.h"
#include "lib/tool/formats.h"
#include "lib/tool/main.h"
#include "lib/tool/plugins.h"
#include "lib/tool/regions.h"
#include "lib/tool/steps.h"
#include "lib/tool/summary.h"
#include "lib/tool/targets.h"

namespace graft::tool {
namespace {

enum ExitStatus { kDone = 0, kFailed = 1, kWrongCommand = 2 };

absl::Status Save(const std::string& path, const ByteSource& source,
                  const std::function<absl::Status()>& approve = absl::OkStatus) {
  if (path != kStandardStream) return SaveFile(path, source, approve);
  GRAFT_RETURN_IF_ERROR(SaveToStandardOutput(source));
  return approve();
}

// One model, from its file to the result's.
class Job {
 public:
  Job(Setup& setup, const Flags& flags, Console& console)
      : setup_(setup), flags_(flags), console_(console) {}

  // Some faults of a command show only once the model is known.
  bool command_is_wrong() const { return command_is_wrong_; }

  absl::Status Run() {
    if (const absl::Status status = targets_.Load(flags_, setup_); !status.ok()) {
      return WrongCommand(ToStd(status.message()));
    }
    console_.Progress("reading");
    const bool is_piped = flags_.input == kStandardStream;
    GRAFT_ASSIGN_OR_RETURN(input_, is_piped ? LoadStandardInput() : LoadFile(flags_.input));
    const absl::StatusOr<const Format*> format = InputFormat(setup_, input_);
    if (const Format* text = FormatToStrip(format.value_or(nullptr))) {
      return Save(flags_.output, SourceOf(text->strip_comments(input_.text())));
    }
    const std::string name = is_piped ? "standard input" : flags_.input;
    if (!format.ok()) return Within(format.status(), name);
    format_ = *format;
    if (setup_.ops.ops().empty()) GRAFT_RETURN_IF_ERROR(AddOperators(setup_.ops, format_));
    if (!format_->takes_params && !flags_.params.empty()) {
      const auto taker = std::ranges::find(setup_.formats, true, &Format::takes_params);
      return WrongCommand(Cat("--params is for ",
                              taker == setup_.formats.end() ? "other" : taker->name,
                              " text, and this is a ", format_->name, " model"));
    }
    if (!format_->is_text && flags_.strip_comments) {
      return WrongCommand(
          Cat("--strip-comments is for text, and this is a ", format_->name, " model"));
    }
    output_format_ = OutputFormat(setup_, flags_, *format_);
    if (output_format_ == nullptr) return WrongCommand("--no-weights is for the text form, .graft");
    int64_t bytes = std::ssize(input_.bytes);
    Format::Options options = OptionsOf(flags_, console_);
    options.count_bytes = [&](int64_t more) { bytes += more; };
    absl::StatusOr<Module>& module = module_ =
        ReadModel(setup_.ops, input_, *format_, flags_, options);
    if (!module.ok()) return Within(module.status(), name);
    if (!flags_.compare.empty()) return Compare(*module);

    summary_.before = Measure(*module);
    summary_.before.bytes = bytes;
    if (flags_.extracts())
      GRAFT_RETURN_IF_ERROR(Extract(*module, flags_.extract_inputs, flags_.extract_outputs));
    targets_.Choose(*module);
    if (!flags_.extracts()) MeasureMemory(*module, summary_.before);
    std::optional<Module> before;
    if (flags_.verify || flags_.run_after_optimize) before = module->Clone();
    GRAFT_RETURN_IF_ERROR(Transform(*module));
    if (before) GRAFT_RETURN_IF_ERROR(Check(*before, *module));
    summary_.after = Measure(*module);
    MeasureMemory(*module, summary_.after);
    GRAFT_RETURN_IF_ERROR(Write(*module));
    console_.Print(Table(summary_) + targets_.Describe(summary_.outside, summary_.pipeline) +
                   Regions(summary_));
    for (const std::string& text : Notices(summary_))
      console_.Print(Cat("note: ", Printable(text), "\n"));
    return absl::OkStatus();
  }

 private:
  absl::Status WrongCommand(std::string_view message) {
    command_is_wrong_ = true;
    return Invalid(message);
  }

  // That works on any text, even a fragment that nothing could parse.
  const Format* FormatToStrip(const Format* known) const {
    if (flags_.rewrites() || !flags_.compare.empty() || !flags_.params.empty() ||
        !flags_.report.empty())
      return nullptr;
    for (const Format& format : setup_.formats) {
      const bool fits =
          known != nullptr ? known == &format : input_.text().find('\0') == std::string_view::npos;
      if (fits && format.strip_comments && OutputFormat(setup_, flags_, format) == &format)
        return &format;
    }
    return nullptr;
  }

  absl::Status Transform(Module& module) {
    Steps steps(setup_, flags_, targets_, console_);
    if (const absl::Status status = steps.Transform(module); !status.ok())
      return steps.command_is_wrong() ? WrongCommand(ToStd(status.message())) : status;
    absl::Status inside = CheckTargets(module);
    if (inside.ok() && targets_.partition() != nullptr) {
      const int first_region = module.num_graphs();
      GRAFT_RETURN_IF_ERROR(steps.Partition(module));
      regions_ = FindRegions(module, first_region);
      summary_.regions.emplace();
      for (const auto& region : regions_) summary_.regions->push_back(std::ssize(region) - 1);
    }
    summary_.pipeline = steps.report();
    GRAFT_RETURN_IF_ERROR(steps.Finish());
    return inside;
  }

  absl::Status CheckTargets(const Module& module) {
    for (const Target* target : targets_.kept()) summary_.targets.push_back(target->name());
    summary_.outside = targets_.FindOutside(module);
    for (const Target* target : targets_.given().empty() ? targets_.named() : targets_.given()) {
      if (summary_.outside[target->name()].empty() || !flags_.require_target) continue;
      console_.Print(targets_.Describe(summary_.outside, summary_.pipeline));
      return absl::FailedPreconditionError(
          Cat("the result is outside the target ", target->name()));
    }
    return absl::OkStatus();
  }

  absl::Status Compare(const Module& module) {
    GRAFT_ASSIGN_OR_RETURN(const FileContents file, LoadFile(flags_.compare));
    const absl::StatusOr<const Format*> format = InputFormat(setup_, file);
    if (!format.ok()) return Within(format.status(), flags_.compare);
    Format::Options options = OptionsOf(flags_, console_);
    options.input = flags_.compare;
    const absl::StatusOr<Module> other = ReadModel(setup_.ops, file, **format, flags_, options);
    if (!other.ok()) return Within(other.status(), flags_.compare);
    GRAFT_RETURN_IF_ERROR(CheckTargets(*other));
    return Check(module, *other);
  }

  absl::Status Check(const Module& before, const Module& after) {
    console_.Progress("checking");
    Original original = {before};
    if (!format_->is_text && !flags_.extracts()) {
      if (IsTfliteFile(input_.bytes)) original.file = SourceOf(input_.text());
      if (format_->save && flags_.input != kStandardStream) original.path = flags_.input;
    }
    return CheckResult(original, after, summary_.pipeline, flags_, console_);
  }

  void MeasureMemory(const Module& module, Measures& measures) const {
    if (flags_.minimize_arena) measures.multiplications = patterns::CountMultiplications(module);
    const Target* micro = MicroTargetFor(module);
    if (micro == nullptr) return;
    const bool is_known = targets_.named().empty() && !flags_.does_more();
    if (is_known ? std::ranges::count(targets_.kept(), micro) > 0
                 : micro->Refusals(module, 1).empty())
      MeasureArena(module, measures);
  }

  // Converters share parts of a file that the writer keeps apart. True if the input is the result.
  bool AvoidGrowth(Module& module) const {
    if (!flags_.optimize || flags_.does_more() || flags_.freezes() || output_format_ != format_ ||
        !IsTfliteFile(input_.bytes) || summary_.before.counts != summary_.after.counts) {
      return false;
    }
    size_t size = 0;
    const ByteSource file = TfliteFileOf(module);
    if (!file([&](Format::Bytes bytes) { return size += bytes.size(), absl::OkStatus(); }).ok() ||
        size <= input_.bytes.size())
      return false;
    ShareVectors(module);
    return summary_.pipeline.commits == 0;
  }

  absl::Status Write(Module& module) {
    console_.Progress("writing");
    if (output_format_->save && flags_.output != kStandardStream) {
      return output_format_->save(module, flags_.output, OptionsOf(flags_, console_),
                                  [&](int64_t bytes) {
                                    summary_.after.bytes = bytes;
                                    return WriteReports(module);
                                  });
    }
    const bool copies = AvoidGrowth(module);
    const ByteSource model = [&](const ByteSink& sink) {
      const ByteSink counting = [&](std::span<const std::byte> bytes) {
        summary_.after.bytes += std::ssize(bytes);
        return sink(bytes);
      };
      if (copies) return counting(input_.bytes);
      return WriteModel(module, *output_format_, flags_,
                        MarksOf(module, regions_, targets_.named()), console_, counting);
    };
    return Save(flags_.output, model, [&] { return WriteReports(module); });
  }

  // These tell of a model that is written, and their failure leaves the old output in place.
  absl::Status WriteReports(const Module& module) const {
    if (!flags_.memory_plot.empty()) {
      GRAFT_ASSIGN_OR_RETURN(const memory::Arena arena, ArenaOf(module));
      GRAFT_RETURN_IF_ERROR(Save(flags_.memory_plot, SourceOf(ToSvg(arena))));
    }
    if (flags_.report.empty()) return absl::OkStatus();
    return Save(flags_.report, SourceOf(ToJson(summary_, console_.warnings())));
  }

  Setup& setup_;
  const Flags& flags_;
  Console& console_;
  FileContents input_;
  const Format* format_ = nullptr;
  const Format* output_format_ = nullptr;
  Targets targets_;
  absl::StatusOr<Module> module_;
  std::vector<std::vector<Node>> regions_;
  Summary summary_;
  bool command_is_wrong_ = false;
};

// Each operator makes patterns slower to compile, so a plain run leaves them to the job, which
// knows the one dialect that it needs.
bool NeedsAllOperators(const std::vector<std::string>& arguments) {
  return std::ranges::any_of(arguments, [](const std::string& argument) {
    constexpr std::array kFlags = {"--plugin", "--check-rules", "--target", "--partition",
                                   "--compare"};
    return std::ranges::any_of(kFlags,
                               [&](const char* flag) { return argument.starts_with(flag); });
  });
}

absl::Status Prepare(Setup& setup, const std::vector<std::string>& arguments,
                     const std::function<absl::Status(Setup&)>& customize) {
  if (customize || NeedsAllOperators(arguments)) GRAFT_RETURN_IF_ERROR(AddOperators(setup.ops));
  GRAFT_RETURN_IF_ERROR(AddFormatsAndPasses(setup));
  return customize ? customize(setup) : absl::OkStatus();
}

int RunCommand(int argc, const char* const* argv,
               const std::function<absl::Status(Setup&)>& customize, bool exits) {
  ReserveStandardStreams();
  const std::string program = std::filesystem::path(argc > 0 ? argv[0] : "graft-opt").filename();
  Console console;
  const auto finish = [&](const absl::Status& status, ExitStatus failure) {
    if (status.ok()) return kDone;
    console.Print(
        Cat(program, ": ", Printable(ToStd(status.message()), /*keep_lines=*/true), "\n"));
    if (failure == kWrongCommand) console.Print(Cat("Try '", program, " --help'.\n"));
    return failure;
  };

  const std::vector<std::string> arguments(argv + std::min(argc, 1), argv + argc);
  Setup setup;
  if (const absl::Status status = Prepare(setup, arguments, customize); !status.ok()) {
    return finish(status, kFailed);
  }
  if (const absl::Status status = LoadPlugins(arguments, setup); !status.ok()) {
    return finish(status, kWrongCommand);
  }
  const absl::StatusOr<Flags> flags = ParseFlags(program, arguments, setup);
  if (!flags.ok()) return finish(flags.status(), kWrongCommand);
  if (flags->answer) return finish(SaveToStandardOutput(SourceOf(*flags->answer)), kFailed);
  try {
    if (flags->check_rules) return finish(CheckRules(setup, *flags, console), kFailed);
    Job job(setup, *flags, console);
    const absl::Status status = job.Run();
    if (exits && status.ok()) std::exit(kDone);  // NOLINT(concurrency-mt-unsafe)
    return finish(status, job.command_is_wrong() ? kWrongCommand : kFailed);
  } catch (const std::bad_alloc&) {
    return finish(absl::ResourceExhaustedError("out of memory"), kFailed);
  }
}

}  // namespace

int Main(int argc, const char* const* argv, const std::function<absl::Status(Setup&)>& customize) {
  return RunCommand(argc, argv, customize, /*exits=*/false);
}

}  // namespace graft::tool

int graft::internal::RunToolAndExit(int argc, const char* const* argv) {
  return tool::RunCommand(argc, argv, nullptr, /*exits=*/true);
}
