#include "lib/support/system.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <system_error>
#include <thread>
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
  constexpr size_t kBatch = size_t{4} << 20U;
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

// Null unless standard output or error is that very file.
std::FILE* StandardStreamOf(const struct stat& file) {
  for (std::FILE* stream : {stdout, stderr}) {
    struct stat info = {};
    if (fstat(fileno(stream), &info) != 0) continue;
    if (info.st_dev == file.st_dev && info.st_ino == file.st_ino) return stream;
  }
  return nullptr;
}

// A link stays a link, even if it leads nowhere yet. `stat` has refused loops of links.
fs::path FollowLinks(fs::path path, std::error_code& error) {
  while (fs::is_symlink(fs::symlink_status(path, error))) {
    path = path.parent_path() / fs::read_symlink(path, error);
    if (error) return path;
  }
  return fs::absolute(path, error);
}

constexpr std::array kTerminations = {SIGTERM, SIGINT, SIGHUP};

absl::Status Await(pid_t child, std::chrono::seconds limit, int& status) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  pid_t ended = 0;
  while ((ended = waitpid(child, &status, WNOHANG)) == 0) {
    sigset_t pending;
    sigpending(&pending);
    const bool is_cancelled = std::ranges::any_of(
        kTerminations, [&](int signal) { return sigismember(&pending, signal) == 1; });
    if (is_cancelled || std::chrono::steady_clock::now() > deadline) {
      kill(child, SIGKILL);
      waitpid(child, &status, 0);
      return is_cancelled ? absl::CancelledError("interrupted")
                          : absl::DeadlineExceededError(
                                Cat("it takes more than ", limit.count(), " seconds"));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return ended < 0 ? Failure("wait for", "a child process") : absl::OkStatus();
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

absl::Status SaveFile(const std::string& path, const ByteSource& source,
                      const std::function<absl::Status()>& approve, bool replaces_another) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) return Failure("write", path);
  std::FILE* const standard = exists ? StandardStreamOf(old) : nullptr;
  if (standard != nullptr || (exists && !S_ISREG(old.st_mode))) {
    const Stream own(standard != nullptr ? nullptr : std::fopen(path.c_str(), "wbe"));
    if (standard == nullptr && !own) return Failure("write", path);
    GRAFT_RETURN_IF_ERROR(Drain(source, own ? own.get() : standard, path));
    return approve();
  }
  // Renaming would get around the file's protection.
  if (exists && access(path.c_str(), W_OK) != 0) return Failure("write", path);

  std::error_code error;
  const fs::path target = FollowLinks(path, error);
  if (error) return Failure("write", path, error.value());
  const fs::path draft = target.parent_path() / Cat(".graft-", std::random_device()(), ".tmp");
  const Stream stream(std::fopen(draft.c_str(), "wbxe"));
  if (!stream) {
    const int cause = errno;
    return Failure(
        "write",
        Cat(path, ", as no file can be made in the folder ", target.parent_path().string()), cause);
  }
  if (exists) fchmod(fileno(stream.get()), old.st_mode & ACCESSPERMS);

  const absl::Cleanup remove_draft = [&] { fs::remove(draft, error); };
  // A loss of power must not take the old contents too. A new file has none, and need not wait.
  const bool syncs = exists || replaces_another;
  GRAFT_RETURN_IF_ERROR(
      Drain(syncs ? WithWriteback(source, stream.get()) : source, stream.get(), path));
  if (syncs && fsync(fileno(stream.get())) != 0) return Failure("write", path);
  GRAFT_RETURN_IF_ERROR(approve());
  return std::rename(draft.c_str(), target.c_str()) == 0 ? absl::OkStatus()
                                                         : Failure("write", path);
}

absl::Status SaveToStandardOutput(const ByteSource& source) {
  return Drain(source, stdout, "standard output");
}

absl::StatusOr<const void*> LoadSymbol(const std::string& path, const char* name) {
  // A name without a folder would be looked for among the system's libraries.
  void* library = dlopen((fs::path(".") / path).c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
  if (symbol != nullptr) return symbol;
  return Invalid("cannot load ", dlerror());  // NOLINT(concurrency-mt-unsafe): it is per thread.
}

void ReserveStandardStreams() {
  // Reading and writing such a descriptor fail as with a closed one.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/", O_PATH);
  }
}

bool StandardErrorIsTerminal() { return isatty(STDERR_FILENO) != 0; }

absl::StatusOr<std::shared_ptr<const std::string>> MakeTemporaryDirectory() {
  std::error_code error;
  std::string path = fs::temp_directory_path(error) / "graft-XXXXXX";
  if (error)
    return absl::UnavailableError(
        Cat("there is no folder for temporary files (TMPDIR): ", error.message()));
  if (mkdtemp(path.data()) == nullptr) return Failure("make", path);
  return std::shared_ptr<const std::string>(new std::string(path), [](const std::string* owned) {
    std::error_code ignored;
    fs::remove_all(*owned, ignored);
    delete owned;
  });
}

DeferredTermination::DeferredTermination() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : kTerminations) {
    // One that is ignored, as under nohup, would be held as pending too.
    struct sigaction action = {};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&signals, signal);
  }
  pthread_sigmask(SIG_BLOCK, &signals, &before_);
}

DeferredTermination::~DeferredTermination() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

absl::StatusOr<ProcessResult> RunProcess(std::vector<std::string> command,
                                         std::chrono::seconds limit) {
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
  GRAFT_RETURN_IF_ERROR(Await(child, limit, status));
  if (std::fseek(output.get(), 0, SEEK_SET) != 0) return Failure("read", "a temporary file");
  GRAFT_ASSIGN_OR_RETURN(std::string text, ReadToEnd(output.get(), "a temporary file"));
  return ProcessResult{.exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                       .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                       .output = std::move(text)};
}

}  // namespace graft
