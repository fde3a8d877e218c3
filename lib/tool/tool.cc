#include "graft/tool/tool.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <new>
#include <optional>
#include <utility>

#include "graft/ir/status.h"
#include "graft/patterns/checker.h"
#include "graft/patterns/generic.h"
#include "lib/support/strings.h"
#include "lib/support/system.h"
#include "lib/tool/built_in.h"
#include "lib/tool/check.h"
#include "lib/tool/check_rules.h"
#include "lib/tool/console.h"
#include "lib/tool/flags.h"
#include "lib/tool/formats.h"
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
  Job(const Setup& setup, const Flags& flags, Console& console)
      : setup_(setup), flags_(flags), console_(console) {}

  // Some faults of a command show only once the model is known.
  bool command_is_wrong() const { return command_is_wrong_; }

  absl::Status Run() {
    if (const absl::Status status = targets_.Load(flags_.targets, setup_.ops); !status.ok()) {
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
    absl::StatusOr<Module> module = ReadModel(setup_.ops, input_, *format_, flags_, console_);
    if (!module.ok()) return Within(module.status(), name);
    targets_.Choose(*module);
    if (!flags_.compare.empty()) return Compare(*module);

    summary_.before = Measure(*module);
    summary_.before.bytes = std::ssize(input_.bytes);
    std::optional<Module> before;
    if (flags_.verify || flags_.run_after_optimize) before = module->Clone();
    GRAFT_RETURN_IF_ERROR(Transform(*module));
    GRAFT_RETURN_IF_ERROR(CheckTargets(*module));
    if (before) GRAFT_RETURN_IF_ERROR(Check(*before, *module));
    summary_.after = Measure(*module);
    GRAFT_RETURN_IF_ERROR(Write(*module));
    console_.Print(Table(summary_) + targets_.Describe(summary_.outside, summary_.pipeline));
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
    if (flags_.passes || !flags_.compare.empty() || !flags_.params.empty() ||
        !flags_.report.empty())
      return nullptr;
    for (const Format& format : setup_.formats) {
      const bool fits =
          known != nullptr ? known == &format : input_.text().find('\0') == std::string_view::npos;
      if (fits && format.strip_comments && &OutputFormat(setup_, flags_.output, format) == &format)
        return &format;
    }
    return nullptr;
  }

  absl::Status Transform(Module& module) {
    const std::vector<std::string> passes = flags_.passes.value_or(std::vector<std::string>());
    PipelineOptions options = flags_.pipeline;
    options.targets = targets_.kept();
    std::optional<patterns::RewriteChecker> checker;
    if (flags_.verify_each) options.observers.push_back(&checker.emplace());
    // A pipeline checks what it is asked for before it starts its first pass.
    bool has_started = false;
    options.progress = [&](const Pass& pass) {
      has_started = true;
      console_.Progress(pass.name);
    };
    absl::StatusOr<PipelineReport> report =
        flags_.optimize ? patterns::Optimize(module, setup_.passes, passes, options)
                        : RunPasses(module, setup_.passes, passes, options);
    if (!report.ok())
      return has_started ? report.status() : WrongCommand(ToStd(report.status().message()));
    summary_.pipeline = *std::move(report);

    for (const PassReport& pass : summary_.pipeline.passes) {
      for (const std::string& warning : pass.report.warnings) console_.Warn(warning);
    }
    if (summary_.pipeline.reached_max_rewrites) {
      console_.Print(Cat("stopped after ", summary_.pipeline.commits, " rewrites\n"));
    } else {
      WarnOfIdleFlags();
    }
    if (!options.explain.empty()) console_.Print(Explanation(summary_.pipeline, options.explain));
    if (checker) {
      const patterns::RewriteChecker::Counts& counts = checker->counts();
      console_.Print(Cat("checked ", counts.checked, " rewrites on the builtin interpreter; ",
                         counts.not_evaluated, " could not be evaluated, and ", counts.unbounded,
                         " are lossy or change the interface\n"));
      // Bounds on the outputs make up for those that lossy rewrites lack.
      const bool is_bounded = flags_.verify_steps || flags_.verify_tolerance;
      if (flags_.verify_strict && counts.not_evaluated + (is_bounded ? 0 : counts.unbounded) > 0) {
        return absl::AbortedError("some rewrites were not checked (--verify-strict)");
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckTargets(const Module& module) {
    for (const Target* target : targets_.kept()) summary_.targets.push_back(target->name());
    summary_.outside = targets_.FindOutside(module);
    for (const auto& [name, refused] : summary_.outside) {
      if (refused.empty() || !flags_.require_target) continue;
      console_.Print(targets_.Describe(summary_.outside, summary_.pipeline));
      return absl::FailedPreconditionError(Cat("the result is outside the target ", name));
    }
    return absl::OkStatus();
  }

  absl::Status Compare(const Module& module) {
    GRAFT_ASSIGN_OR_RETURN(const FileContents file, LoadFile(flags_.compare));
    const absl::StatusOr<const Format*> format = InputFormat(setup_, file);
    if (!format.ok()) return Within(format.status(), flags_.compare);
    const absl::StatusOr<Module> other = ReadModel(setup_.ops, file, **format, flags_, console_);
    if (!other.ok()) return Within(other.status(), flags_.compare);
    GRAFT_RETURN_IF_ERROR(CheckTargets(*other));
    return Check(module, *other);
  }

  void WarnOfIdleFlags() {
    for (const Pass* pass : setup_.passes.passes()) {
      if (std::ranges::count(summary_.pipeline.passes, pass->name, &PassReport::name) > 0) continue;
      for (const PassOption& option : pass->options) {
        const std::string flag = FlagName(*pass, option);
        if (flags_.pipeline.flags.Find(flag) == nullptr) continue;
        console_.Warn(Cat("--", flag, " had no effect, as ", pass->name, " did not run"));
      }
    }
  }

  absl::Status Check(const Module& before, const Module& after) {
    console_.Progress("checking");
    const ByteSource original =
        IsFileForRuntimes(input_.bytes) ? SourceOf(input_.text()) : FileForRuntimes(before);
    return CheckResult(before, original, after, summary_.pipeline, flags_, console_);
  }

  absl::Status Write(const Module& module) {
    console_.Progress("writing");
    const ByteSource model = [&](const ByteSink& sink) {
      const ByteSink counting = [&](std::span<const std::byte> bytes) {
        summary_.after.bytes += std::ssize(bytes);
        return sink(bytes);
      };
      return WriteModel(module, OutputFormat(setup_, flags_.output, *format_), flags_, console_,
                        counting);
    };
    // The report tells of a model that is written, and its failure leaves the old output in place.
    return Save(flags_.output, model, [&] {
      if (flags_.report.empty()) return absl::OkStatus();
      return Save(flags_.report, SourceOf(ToJson(summary_, console_.warnings())));
    });
  }

  const Setup& setup_;
  const Flags& flags_;
  Console& console_;
  FileContents input_;
  const Format* format_ = nullptr;
  Targets targets_;
  Summary summary_;
  bool command_is_wrong_ = false;
};

absl::Status Prepare(Setup& setup, const std::function<absl::Status(Setup&)>& customize) {
  GRAFT_RETURN_IF_ERROR(AddBuiltIns(setup));
  return customize ? customize(setup) : absl::OkStatus();
}

}  // namespace

int Main(int argc, const char* const* argv, const std::function<absl::Status(Setup&)>& customize) {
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

  Setup setup;
  if (const absl::Status status = Prepare(setup, customize); !status.ok()) {
    return finish(status, kFailed);
  }
  const absl::StatusOr<Flags> flags =
      ParseFlags(program, {argv + std::min(argc, 1), argv + argc}, setup);
  if (!flags.ok()) return finish(flags.status(), kWrongCommand);
  if (flags->answer) return finish(SaveToStandardOutput(SourceOf(*flags->answer)), kFailed);
  try {
    if (flags->check_rules) return finish(CheckRules(setup, *flags, console), kFailed);
    Job job(setup, *flags, console);
    const absl::Status status = job.Run();
    return finish(status, job.command_is_wrong() ? kWrongCommand : kFailed);
  } catch (const std::bad_alloc&) {
    return finish(absl::ResourceExhaustedError("out of memory"), kFailed);
  }
}

}  // namespace graft::tool
