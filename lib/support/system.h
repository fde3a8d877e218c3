// All that Graft asks of the operating system: mapped files, atomic writes, libraries and child
// processes.

#ifndef GRAFT_LIB_SUPPORT_SYSTEM_H_
#define GRAFT_LIB_SUPPORT_SYSTEM_H_

#include <chrono>
#include <csignal>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#pragma GCC visibility push(default)
namespace graft {

struct FileContents {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;

  std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
};

// A regular file is mapped. Anything else, such as a pipe, is read to its end.
absl::StatusOr<FileContents> LoadFile(const std::string& path);
absl::StatusOr<FileContents> LoadStandardInput();

using ByteSink = std::function<absl::Status(std::span<const std::byte>)>;
// Hands the contents of a file to a sink, piece by piece.
using ByteSource = std::function<absl::Status(const ByteSink&)>;

// `text` must outlive the source.
ByteSource SourceOf(std::string_view text);

// Whatever happens, `path` holds its old contents or all of the new ones, and mappings of the old
// ones stay valid. A device, a pipe or a standard stream's own file is written directly. `approve`
// runs when all is written, and by failing can still keep the old contents. What takes the place of
// a file, at `path` or as `replaces_another` says, is on the disk when this returns.
absl::Status SaveFile(const std::string& path, const ByteSource& source,
                      const std::function<absl::Status()>& approve = absl::OkStatus,
                      bool replaces_another = false);
absl::Status SaveToStandardOutput(const ByteSource& source);

// Loads a shared library for good, and gives the address of one of its symbols.
absl::StatusOr<const void*> LoadSymbol(const std::string& path, const char* name);

// Occupies the descriptor of each standard stream that is closed, so that no file gets it.
void ReserveStandardStreams();

bool StandardErrorIsTerminal();

// An empty directory, which goes with its contents when the last pointer to its path does.
absl::StatusOr<std::shared_ptr<const std::string>> MakeTemporaryDirectory();

struct ProcessResult {
  // Only one of the two is not 0.
  int exit_status = 0;
  int signal = 0;
  // Standard output and standard error, together.
  std::string output;
};

// While it lives, a request to end the process waits, so that destructors can clean up first.
// Threads that start meanwhile never take such a request.
class DeferredTermination {
 public:
  DeferredTermination();
  DeferredTermination(const DeferredTermination&) = delete;
  DeferredTermination& operator=(const DeferredTermination&) = delete;
  ~DeferredTermination();

 private:
  sigset_t before_ = {};
};

// Runs a program, found through PATH, without a shell and without input. kNotFound if it is absent.
// It is killed after `limit` (kDeadlineExceeded), or once termination is deferred (kCancelled).
absl::StatusOr<ProcessResult> RunProcess(std::vector<std::string> command,
                                         std::chrono::seconds limit);

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_LIB_SUPPORT_SYSTEM_H_
