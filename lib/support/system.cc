#include "lib/support/system.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "graft/ir/status.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

struct Closer {
  void operator()(std::FILE* stream) const { std::fclose(stream); }
};
using Stream = std::unique_ptr<std::FILE, Closer>;

absl::Status Failure(std::string_view verb, std::string_view what, int error = errno) {
  return {error == ENOENT ? absl::StatusCode::kNotFound : absl::StatusCode::kUnavailable,
          Cat("cannot ", verb, " ", what, ": ", std::generic_category().message(error))};
}

absl::StatusOr<std::string> ReadToEnd(std::FILE* stream, std::string_view name) {
  std::string text;
  std::array<char, 1U << 16U> block;
  while (const size_t size = std::fread(block.data(), 1, block.size(), stream)) {
    text.append(block.data(), size);
  }
  if (std::ferror(stream) != 0) return Failure("read", name);
  return text;
}

absl::StatusOr<FileContents> LoadStream(std::FILE* stream, std::string_view name) {
  GRAFT_ASSIGN_OR_RETURN(std::string text, ReadToEnd(stream, name));
  auto owner = std::make_shared<const std::string>(std::move(text));
  return FileContents{std::as_bytes(std::span(*owner)), owner};
}

absl::Status Drain(const ByteSource& source, std::FILE* stream, std::string_view name) {
  GRAFT_RETURN_IF_ERROR(source([&](std::span<const std::byte> bytes) {
    const bool ok = bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, stream) == 1;
    return ok ? absl::OkStatus() : Failure("write", name);
  }));
  return std::fflush(stream) == 0 ? absl::OkStatus() : Failure("write", name);
}

// Lets the disk work on what is written so far, so that the final sync has little left to wait for.
ByteSource WithWriteback(const ByteSource& source, std::FILE* stream) {
  constexpr size_t kBatch = size_t{32} << 20U;
  return [&source, stream](const ByteSink& sink) {
    size_t unsent = 0;
    return source([&](std::span<const std::byte> bytes) {
      GRAFT_RETURN_IF_ERROR(sink(bytes));
      unsent += bytes.size();
      if (unsent >= kBatch) {
        sync_file_range(fileno(stream), 0, 0, SYNC_FILE_RANGE_WRITE);
        unsent = 0;
      }
      return absl::OkStatus();
    });
  };
}

}  // namespace

absl::StatusOr<FileContents> LoadFile(const std::string& path) {
  const Stream stream(std::fopen(path.c_str(), "rbe"));
  struct stat info = {};
  if (!stream || fstat(fileno(stream.get()), &info) != 0) return Failure("read", path);
  if (!S_ISREG(info.st_mode) || info.st_size == 0) return LoadStream(stream.get(), path);
  const size_t size = info.st_size;
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(stream.get()), 0);
  if (data == MAP_FAILED) return Failure("map", path);
  return FileContents{{static_cast<const std::byte*>(data), size},
                      std::shared_ptr<void>(data, [size](void* start) { munmap(start, size); })};
}

absl::StatusOr<FileContents> LoadStandardInput() { return LoadStream(stdin, "standard input"); }

ByteSource SourceOf(std::string_view text) {
  return [text](const ByteSink& sink) { return sink(std::as_bytes(std::span(text))); };
}

absl::Status SaveFile(const std::string& path, const ByteSource& source) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    const Stream stream(std::fopen(path.c_str(), "wbe"));
    return stream ? Drain(source, stream.get(), path) : Failure("write", path);
  }
  // Renaming would get around the file's protection.
  if (exists && access(path.c_str(), W_OK) != 0) return Failure("write", path);

  std::error_code error;
  const fs::path target = fs::weakly_canonical(path, error);  // A link stays a link.
  if (error) return Failure("write", path, error.value());
  const fs::path draft = target.parent_path() / Cat(".graft-", std::random_device()(), ".tmp");
  const Stream stream(std::fopen(draft.c_str(), "wbxe"));
  if (!stream) return Failure("write", path);
  if (exists) fchmod(fileno(stream.get()), old.st_mode & ACCESSPERMS);

  const absl::Cleanup remove_draft = [&] { fs::remove(draft, error); };
  GRAFT_RETURN_IF_ERROR(Drain(WithWriteback(source, stream.get()), stream.get(), path));
  if (fsync(fileno(stream.get())) != 0 || std::rename(draft.c_str(), target.c_str()) != 0) {
    return Failure("write", path);
  }
  return absl::OkStatus();
}

absl::Status SaveToStandardOutput(const ByteSource& source) {
  return Drain(source, stdout, "standard output");
}

bool StandardErrorIsTerminal() { return isatty(STDERR_FILENO) != 0; }

absl::StatusOr<std::shared_ptr<const std::string>> MakeTemporaryDirectory() {
  std::error_code error;
  std::string path = fs::temp_directory_path(error) / "graft-XXXXXX";
  if (error) return Failure("make", "a temporary directory", error.value());
  if (mkdtemp(path.data()) == nullptr) return Failure("make", path);
  return std::shared_ptr<const std::string>(new std::string(path), [](const std::string* owned) {
    std::error_code ignored;
    fs::remove_all(*owned, ignored);
    delete owned;
  });
}

absl::StatusOr<ProcessResult> RunProcess(std::vector<std::string> command) {
  const Stream output(std::tmpfile());
  if (!output) return Failure("make", "a temporary file");
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(output.get()), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(output.get()), STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, command[0].c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return Failure("run", command[0], error);

  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) return Failure("wait for", command[0]);
  if (std::fseek(output.get(), 0, SEEK_SET) != 0) return Failure("read", "a temporary file");
  GRAFT_ASSIGN_OR_RETURN(std::string text, ReadToEnd(output.get(), "a temporary file"));
  return ProcessResult{.exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                       .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                       .output = std::move(text)};
}

}  // namespace graft
