// A file format, as the command line knows it. Add yours to `Setup::formats`.

#ifndef GRAFT_TOOL_FORMAT_H_
#define GRAFT_TOOL_FORMAT_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "graft/ir/module.h"
#include "graft/ir/text.h"

#pragma GCC visibility push(default)
namespace graft::tool {

struct Format {
  // What the flags ask for.
  struct Options {
    std::optional<std::span<const std::byte>> params = std::nullopt;
    bool comments = true;
    bool types = false;
    std::function<void(const std::string&)> warn = nullptr;
    bool weights = true;
    // The regions and the refusals, for a picture.
    DotOptions marks = {};
    // The input's path. Empty for standard input.
    std::string input = {};
    // Hears the size of each further file that is read with the model.
    std::function<void(int64_t)> count_bytes = nullptr;
  };
  using Bytes = std::span<const std::byte>;
  using Sink = std::function<absl::Status(Bytes)>;

  // For messages.
  std::string name;
  // An output whose name ends so gets this format. Any other gets that of the input.
  std::string ending;
  // An input has the first format that recognizes it. Without these two, it is only written.
  std::function<bool(Bytes file)> recognizes = nullptr;
  // `owner` keeps the file valid.
  std::function<absl::StatusOr<Module>(const Registry&, Bytes file,
                                       std::shared_ptr<const void> owner, const Options&)>
      read = nullptr;
  std::function<absl::Status(const Module&, const Sink&, const Options&)> write = nullptr;
  // Whether --strip-comments and --params mean anything.
  bool is_text = false;
  bool takes_params = false;
  // If it is given, --strip-comments alone runs this on any text, even one that cannot be read.
  std::function<std::string(std::string_view)> strip_comments = nullptr;

  // For a model that may take several files: it serves in place of `write` where there is a path.
  // It must call `approve` with their size before the old ones go, and keep those if that fails.
  std::function<absl::Status(const Module&, const std::string& path, const Options&,
                             const std::function<absl::Status(int64_t)>& approve)>
      save = nullptr;
};

}  // namespace graft::tool
#pragma GCC visibility pop

#endif  // GRAFT_TOOL_FORMAT_H_
