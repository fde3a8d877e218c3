#include "lib/tool/formats.h"

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "graft/ir/status.h"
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
    {"\x08", "a protocol buffer of another kind"},
    {"\x80", "a Python pickle"},
    {"<!doctype html", "a web page"},
    {"<html", "a web page"},
    {"digraph", "a Graphviz picture"},
    {"\xff\xfe", "text in UTF-16 (save it as UTF-8)"},
    {"\xfe\xff", "text in UTF-16 (save it as UTF-8)"},
    {"\xb7\x9c\x04\x05\x4f\x8d\xe5\xf7", "a TVM parameter file (give it as --params)"},
}};

}  // namespace

Format::Options OptionsOf(const Flags& flags, Console& console) {
  return {.comments = !flags.strip_comments,
          .types = flags.print_types,
          .warn = [&console](const std::string& text) { console.Warn(text); },
          .weights = !flags.no_weights,
          .input = flags.input == kStandardStream ? "" : flags.input};
}

absl::StatusOr<const Format*> InputFormat(const Setup& setup, const FileContents& file) {
  const absl::string_view text = absl::StripLeadingAsciiWhitespace(ToAbsl(file.text()));
  if (text.empty()) return Invalid("the file is empty");
  std::vector<std::string> names;
  for (const Format& format : setup.formats) {
    if (!format.recognizes || !format.read) continue;
    if (format.recognizes(file.bytes)) return &format;
    names.push_back(format.name);
  }
  std::string list = absl::StrJoin(names, ", ");
  if (names.size() > 1) list.replace(list.size() - names.back().size() - 2, 2, " or ");
  const std::string not_ours = Cat("not a model that Graft reads (", list, ")");
  for (const auto& [start, what] : kForeignFiles) {
    if (absl::StartsWithIgnoreCase(text, ToAbsl(start)))
      return Invalid(not_ours, ": it looks like ", what);
  }
  return Invalid(not_ours);
}

const Format* OutputFormat(const Setup& setup, const Flags& flags, const Format& input) {
  const auto for_name = [&](const std::string& name) -> const Format* {
    for (const Format& format : setup.formats) {
      if (!format.ending.empty() && absl::EndsWithIgnoreCase(name, format.ending)) return &format;
    }
    return nullptr;
  };
  const Format* named = for_name(flags.output);
  if (!flags.no_weights) return named != nullptr ? named : &input;
  const Format* text_form = for_name(".graft");
  return named == nullptr || named == text_form ? text_form : nullptr;
}

absl::StatusOr<Module> ReadModel(const Registry& registry, const FileContents& file,
                                 const Format& format, const Flags& flags,
                                 Format::Options options) {
  FileContents params;
  if (format.takes_params && !flags.params.empty()) {
    GRAFT_ASSIGN_OR_RETURN(params, LoadFile(flags.params));
    options.params = params.bytes;
  }
  return format.read(registry, file.bytes, file.owner, options);
}

absl::Status WriteModel(const Module& module, const Format& format, const Flags& flags,
                        DotOptions marks, Console& console, const ByteSink& sink) {
  if (!format.write) return Invalid("the format ", format.name, " cannot be written");
  Format::Options options = OptionsOf(flags, console);
  options.marks = std::move(marks);
  return format.write(module, sink, options);
}

}  // namespace graft::tool
