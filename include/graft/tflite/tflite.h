// The TFLite dialect: its operators, and reading and writing .tflite files.
//
// A builtin is `tfl.` plus its name in lower case, and a custom operator `tfl.custom.` plus its
// code. Attributes carry the names and defaults of the schema's option fields: enums are strings,
// subgraph indices are `GraphRef`s. docs/formats.md says where the rest of a file goes.
//
// Whatever a file holds is kept, refused by name, or dropped with a warning. Only what the runtime
// ignores goes without a word, such as a tensor that nothing refers to. Weights are never copied
// on the way in or out. Reading what was written and writing it again gives the same bytes.

#ifndef GRAFT_TFLITE_TFLITE_H_
#define GRAFT_TFLITE_TFLITE_H_

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/module.h"
#include "graft/ir/op.h"

#pragma GCC visibility push(default)
namespace graft::tflite {

inline constexpr std::string_view kDialect = "tflite";
inline constexpr std::string_view kCustomPrefix = "tfl.custom.";

// A file's stored shape is left out where it has a 1 for each unknown dimension.
using graft::kDefaultValue;
using graft::kStoredShape;

// With their meanings.
absl::Status RegisterOps(Registry& registry);

// Whether `file` starts like a .tflite file.
bool IsModel(std::span<const std::byte> file);
// Constants view `file`, which `owner` keeps valid. Without an owner, it must outlive them.
absl::StatusOr<Module> Read(const Registry& registry, std::span<const std::byte> file,
                            std::shared_ptr<const void> owner = nullptr);
// Maps the file into memory.
absl::StatusOr<Module> ReadFile(const Registry& registry, const std::string& path);

struct WriteOptions {
  // Hears of whatever was dropped or repaired, such as a memory plan that a rewrite made stale.
  std::function<void(const std::string&)> warn = nullptr;
};

// Takes a file piece by piece.
using Sink = std::function<absl::Status(std::span<const std::byte>)>;

// A module that cannot be written is refused before `sink` gets anything.
absl::Status Write(const Module& module, const Sink& sink, const WriteOptions& options = {});
absl::StatusOr<std::string> Write(const Module& module, const WriteOptions& options = {});
// Replaces the file in one step, or leaves it as it was.
absl::Status WriteFile(const Module& module, const std::string& path,
                       const WriteOptions& options = {});

// The kernels that a runtime needs for the written module: each operator's name and version.
std::map<std::string, int> RequiredOperators(const Module& module);

}  // namespace graft::tflite
#pragma GCC visibility pop

#endif  // GRAFT_TFLITE_TFLITE_H_
