#include "lib/tool/built_in.h"

#include <utility>

#include "graft/ir/status.h"
#include "graft/ir/text.h"
#include "graft/onnx/onnx.h"
#include "graft/patterns/passes.h"
#include "graft/relay/relay.h"
#include "graft/tflite/targets.h"
#include "graft/tflite/tflite.h"

namespace graft::tool {
namespace {

using Bytes = Format::Bytes;
using Options = Format::Options;

std::string_view TextOf(Bytes file) {
  return {reinterpret_cast<const char*>(file.data()), file.size()};
}

Format Tflite() {
  return {
      .name = ".tflite",
      .ending = ".tflite",
      .recognizes = tflite::IsModel,
      .read = [](const Registry& ops, Bytes file, std::shared_ptr<const void> owner,
                 const Options&) { return tflite::Read(ops, file, std::move(owner)); },
      .write = [](const Module& module, const Format::Sink& sink,
                  const Options& options) { return tflite::Write(module, sink, {options.warn}); }};
}

Format Onnx() {
  return {.name = ".onnx",
          .ending = ".onnx",
          .recognizes = onnx::IsModel,
          .read =
              [](const Registry& ops, Bytes file, std::shared_ptr<const void> owner,
                 const Options& options) {
                return onnx::Read(ops, file, std::move(owner),
                                  {options.input, options.warn, options.count_bytes});
              },
          .write = [](const Module& module, const Format::Sink& sink,
                      const Options&) { return onnx::Write(module, sink); },
          .save =
              [](const Module& module, const std::string& path, const Options& options,
                 const auto& approve) {
                return onnx::WriteFile(module, path, {options.input, approve});
              }};
}

Format Relay() {
  return {.name = "Relay",
          .ending = ".relay",
          .recognizes =
              [](Bytes file) { return !IsTextForm(TextOf(file)) && relay::IsModel(TextOf(file)); },
          .read =
              [](const Registry& ops, Bytes file, const auto& /*owner*/, const Options& options) {
                return relay::Read(ops, TextOf(file), {options.params, options.warn});
              },
          .write =
              [](const Module& module, const Format::Sink& sink, const Options& options) {
                const absl::StatusOr<std::string> text =
                    relay::Write(module, {options.comments, options.types});
                return text.ok() ? SourceOf(*text)(sink) : text.status();
              },
          .is_text = true,
          .takes_params = true,
          .strip_comments = relay::StripComments};
}

Format TextForm() {
  return {.name = ".graft",
          .ending = ".graft",
          .recognizes = [](Bytes file) { return IsTextForm(TextOf(file)); },
          .read = [](const Registry& ops, Bytes file, const auto& /*owner*/,
                     const Options&) { return ParseText(ops, TextOf(file)); },
          .write =
              [](const Module& module, const Format::Sink& sink, const Options& options) {
                return SourceOf(
                    ToText(module, {.spans = options.comments, .weights = options.weights}))(sink);
              },
          .is_text = true};
}

Format Picture() {
  return {
      .name = "Graphviz",
      .ending = ".dot",
      .write = [](const Module& module, const Format::Sink& sink,
                  const Options& options) { return SourceOf(ToDot(module, options.marks))(sink); },
      .is_text = true};
}

}  // namespace

absl::Status AddOperators(Registry& registry, const Format* only) {
  for (const auto& [ending, add] : {std::pair(".tflite", &tflite::RegisterOps),
                                    {".relay", relay::RegisterOps},
                                    {".onnx", onnx::RegisterOps}}) {
    if (only == nullptr || only->ending == ending || only->ending == ".graft")
      GRAFT_RETURN_IF_ERROR(add(registry));
  }
  return absl::OkStatus();
}

absl::Status AddFormatsAndPasses(Setup& setup) {
  setup.formats = {Tflite(), Onnx(), Relay(), TextForm(), Picture()};
  setup.optimize = patterns::OptimizePasses();
  return patterns::RegisterPasses(setup.passes);
}

std::map<std::string, int> OperatorVersions(const Module& module) {
  return module.dialect() == tflite::kDialect ? tflite::RequiredOperators(module)
                                              : std::map<std::string, int>();
}

const Target* MicroTargetFor(const Module& module) {
  return module.dialect() == tflite::kDialect ? &tflite::MicroTarget() : nullptr;
}

void ShareVectors(Module& module) {
  if (module.dialect() == tflite::kDialect) module.attrs().Set("shares_vectors", true);
}

std::vector<Interpreter> RuntimesFor(const Module& module) {
  if (module.dialect() == onnx::kDialect) return {Interpreter::kOnnxRuntime};
  if (module.dialect() == tflite::kDialect) return {Interpreter::kLiteRt, Interpreter::kMicro};
  return {};
}

absl::Status SaveForRuntimes(const Module& module, const std::string& path) {
  return module.dialect() == onnx::kDialect ? onnx::WriteFile(module, path)
                                            : tflite::WriteFile(module, path);
}

ByteSource TfliteFileOf(const Module& module) {
  if (module.dialect() != tflite::kDialect) return nullptr;
  return [&module](const ByteSink& sink) { return tflite::Write(module, sink); };
}

bool IsTfliteFile(Bytes file) { return tflite::IsModel(file); }

}  // namespace graft::tool
