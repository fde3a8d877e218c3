// Telling the formats of models apart, and reading and writing them.

#ifndef GRAFT_LIB_TOOL_FORMATS_H_
#define GRAFT_LIB_TOOL_FORMATS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "graft/ir/module.h"
#include "graft/tool/tool.h"
#include "lib/support/system.h"
#include "lib/tool/console.h"
#include "lib/tool/flags.h"

namespace graft::tool {

// By content. The error says what the file seems to be instead.
absl::StatusOr<const Format*> InputFormat(const Setup& setup, const FileContents& file);
// By the ending of the name, or else that of the input. Null if it cannot do as the flags ask.
const Format* OutputFormat(const Setup& setup, const Flags& flags, const Format& input);

Format::Options OptionsOf(const Flags& flags, Console& console);

absl::StatusOr<Module> ReadModel(const Registry& registry, const FileContents& file,
                                 const Format& format, const Flags& flags, Format::Options options);
absl::Status WriteModel(const Module& module, const Format& format, const Flags& flags,
                        DotOptions marks, Console& console, const ByteSink& sink);

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_FORMATS_H_
