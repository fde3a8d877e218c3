// Telling the formats of models apart, and reading and writing each.

#ifndef GRAFT_LIB_TOOL_FORMATS_H_
#define GRAFT_LIB_TOOL_FORMATS_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "graft/ir/module.h"
#include "lib/support/system.h"
#include "lib/tool/console.h"
#include "lib/tool/flags.h"

namespace graft::tool {

enum class Format : uint8_t { kTflite, kRelay, kText, kDot };

// By content. The error says what the file seems to be instead.
absl::StatusOr<Format> InputFormat(const FileContents& file);
// By the ending of the name, or else that of the input.
Format OutputFormat(std::string_view path, Format input);

absl::StatusOr<Module> ReadModel(const Registry& registry, const FileContents& file, Format format,
                                 const Flags& flags, Console& console);
absl::Status WriteModel(const Module& module, Format format, const Flags& flags, Console& console,
                        const ByteSink& sink);

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_FORMATS_H_
