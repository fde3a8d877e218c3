#include "lib/python/run.h"

namespace graft::python {
namespace {

thread_local Run* innermost_run = nullptr;

}  // namespace

void Home::CheckThread() const {
  if (runs > 0 && runner != std::this_thread::get_id()) Raise("another thread is using it");
}

Run::Run(HomePtr home, Access access) : home_(std::move(home)), outer_(innermost_run) {
  home_->CheckThread();
  if (access == kWrite && home_->runs > 0) {
    Raise("it cannot be changed while a run is using it; a callback stages changes in its edit");
  }
  ++home_->runs;
  home_->runner = std::this_thread::get_id();
  innermost_run = this;
}

Run::~Run() {
  --home_->runs;
  innermost_run = outer_;
}

void Run::Reacquire() {
  if (thread_state_ != nullptr) PyEval_RestoreThread(std::exchange(thread_state_, nullptr));
}

void Run::Finish() {
  Reacquire();
  if (raised_) std::rethrow_exception(std::exchange(raised_, nullptr));
}

HomePtr Run::EnterPython() {
  innermost_run->Reacquire();
  return innermost_run->home_;
}

absl::Status Run::Catching(const std::function<void()>& callback) {
  try {
    callback();
    return absl::OkStatus();
  } catch (...) {
    innermost_run->raised_ = std::current_exception();
    return absl::AbortedError("a callback raised an exception");
  }
}

absl::Status Run::Poll() {
  Run& run = *innermost_run;
  const auto now = std::chrono::steady_clock::now();
  if (now < run.next_poll_) return absl::OkStatus();
  run.next_poll_ = now + std::chrono::milliseconds(50);
  const bool was_released = run.thread_state_ != nullptr;
  run.Reacquire();
  absl::Status status = Catching([] {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
  if (was_released) run.thread_state_ = PyEval_SaveThread();
  return status;
}

void Raise(const std::string& message) { throw Error(absl::FailedPreconditionError(message)); }

Kept Keep(nb::object object) {
  return {new nb::object(std::move(object)), [](const nb::object* kept) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire gil;
            delete kept;
          }};
}

nb::str Text(std::string_view bytes) {
  return nb::steal<nb::str>(
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it gets the size.
      PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace"));
}

nb::object Import(const char* module, const char* name) {
  return nb::module_::import_(module).attr(name);
}

}  // namespace graft::python
