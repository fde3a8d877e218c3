#include "lib/tool/formats.h"

#include <array>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "graft/ir/status.h"
#include "graft/ir/text.h"
#include "graft/relay/relay.h"
#include "graft/tflite/tflite.h"
#include "lib/support/strings.h"

namespace graft::tool {
namespace {

// Files that people take for models, by how they start.
struct Foreign {
  std::string_view start;
  std::string_view what;
};
constexpr std::array<Foreign, 15> kForeignFiles = {{
    {"version https://git-lfs", "a Git LFS pointer (`git lfs pull` fetches the file itself)"},
    {"\x89HDF", "a Keras or other HDF5 file"},
    {"PK", "a zip archive, as Keras, PyTorch and MediaPipe task files are"},
    {"\x1f\x8b", "a gzip archive"},
    {"GGUF", "a GGUF file"},
    {"LITERTLM", "a LiteRT-LM bundle"},
    {"\x08\x01\x12", "a TensorFlow SavedModel"},
    {"\x08", "an ONNX model or another protocol buffer"},
    {"\x80", "a Python pickle"},
    {"<!doctype html", "a web page"},
    {"<html", "a web page"},
    {"digraph", "a Graphviz picture"},
    {"\xff\xfe", "text in UTF-16 (save it as UTF-8)"},
    {"\xfe\xff", "text in UTF-16 (save it as UTF-8)"},
    {"\xb7\x9c\x04\x05\x4f\x8d\xe5\xf7", "a TVM parameter file (give it as --params)"},
}};

}  // namespace

absl::StatusOr<Format> InputFormat(const FileContents& file) {
  if (tflite::IsModel(file.bytes)) return Format::kTflite;
  if (IsTextForm(file.text())) return Format::kText;
  const absl::string_view text = absl::StripLeadingAsciiWhitespace(ToAbsl(file.text()));
  if (text.empty()) return Invalid("the file is empty");
  constexpr std::string_view kNotOurs = "not a model that Graft reads (.tflite, Relay or .graft)";
  if (relay::IsModel(file.text())) return Format::kRelay;
  for (const auto& [start, what] : kForeignFiles) {
    if (absl::StartsWithIgnoreCase(text, ToAbsl(start))) {
      return Invalid(kNotOurs, ": it looks like ", what);
    }
  }
  return Invalid(kNotOurs);
}

Format OutputFormat(std::string_view path, Format input) {
  for (const auto& [ending, format] : {std::pair(".graft", Format::kText),
                                       {".dot", Format::kDot},
                                       {".tflite", Format::kTflite},
                                       {".relay", Format::kRelay}}) {
    if (absl::EndsWithIgnoreCase(ToAbsl(path), ending)) return format;
  }
  return input;
}

absl::StatusOr<Module> ReadModel(const Registry& registry, const FileContents& file, Format format,
                                 const Flags& flags, Console& console) {
  if (format == Format::kTflite) return tflite::Read(registry, file.bytes, file.owner);
  if (format == Format::kText) return ParseText(registry, file.text());
  relay::ReadOptions options = {.warn = [&](const std::string& text) { console.Warn(text); }};
  FileContents params;
  if (!flags.params.empty()) {
    GRAFT_ASSIGN_OR_RETURN(params, LoadFile(flags.params));
    options.params = params.bytes;
  }
  return relay::Read(registry, file.text(), options);
}

absl::Status WriteModel(const Module& module, Format format, const Flags& flags, Console& console,
                        const ByteSink& sink) {
  if (format == Format::kTflite) {
    return tflite::Write(module, sink,
                         {.warn = [&](const std::string& text) { console.Warn(text); }});
  }
  std::string text;
  if (format == Format::kRelay) {
    GRAFT_ASSIGN_OR_RETURN(
        text, relay::Write(module, {.spans = !flags.strip_comments, .types = flags.print_types}));
  } else {
    text =
        format == Format::kDot ? ToDot(module) : ToText(module, {.spans = !flags.strip_comments});
  }
  return SourceOf(text)(sink);
}

}  // namespace graft::tool
