// The ONNX dialect: its operators, and reading and writing .onnx files. docs/onnx.md is the manual.
//
// An operator is `onnx.` plus its type, as in `onnx.Conv`, with any other domain in between, as in
// `onnx.com.microsoft.FusedConv`. Operands and attributes are those of the model's opset, which
// never changes. What a subgraph uses from outside becomes its last inputs (see `kCapturesAttr`),
// and each call of a local function is an `onnx.call` of a graph of its own.
//
// Shapes are proved from the inputs. Those that the file states for other values are only kept.
// Weights are never copied on the way in or out.

#ifndef GRAFT_ONNX_ONNX_H_
#define GRAFT_ONNX_ONNX_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/graph.h"
#include "graft/ir/module.h"
#include "graft/ir/op.h"
#include "graft/rewrite/edit.h"

#pragma GCC visibility push(default)
namespace graft::onnx {

inline constexpr std::string_view kDialect = "onnx";

// With their meanings.
absl::Status RegisterOps(Registry& registry);

// That of the standard operators: the module's attribute "opset", or else 23.
int64_t OpsetOf(const Graph& graph);

// Stages a constant list, as operators take shapes and axes.
Value Int64s(Edit& edit, const Dims& numbers);

// Whether `file` starts like an .onnx file.
bool IsModel(std::span<const std::byte> file);

struct ReadOptions {
  // Where the file lies. External data is read only from under its folder, and never without it.
  std::string path = {};
  // Hears of what is carried along without being understood.
  std::function<void(const std::string&)> warn = nullptr;
  // Hears the size of each file of external data.
  std::function<void(int64_t)> count_bytes = nullptr;
};

// Constants view `file`, which `owner` keeps valid. Without an owner, it must outlive them.
absl::StatusOr<Module> Read(const Registry& registry, std::span<const std::byte> file,
                            std::shared_ptr<const void> owner = nullptr,
                            const ReadOptions& options = {});
// Maps the file and its external data into memory.
absl::StatusOr<Module> ReadFile(const Registry& registry, const std::string& path);

// Takes a file piece by piece.
using Sink = std::function<absl::Status(std::span<const std::byte>)>;

// One file that holds all weights, and so at most 2 GB. A module that cannot be written is refused
// before `sink` gets anything.
absl::Status Write(const Module& module, const Sink& sink);
absl::StatusOr<std::string> Write(const Module& module);

struct WriteOptions {
  // Another model, such as the one that was read, whose external data must stay as it is.
  std::string spare = {};
  // Runs when all is written, with the size of both files. By failing it keeps the old ones.
  std::function<absl::Status(int64_t bytes)> approve = nullptr;
};

// Weights go to `path` + ".data" if some were external, or the model would pass 2 GB. If that name
// is taken by anything but the data of the model at `path`, it gets a number. Whatever happens,
// `path` is the old model or the new one, and its data is there.
absl::Status WriteFile(const Module& module, const std::string& path,
                       const WriteOptions& options = {});

}  // namespace graft::onnx
#pragma GCC visibility pop

#endif  // GRAFT_ONNX_ONNX_H_
