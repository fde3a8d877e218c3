// What keeps Python and the library out of each other's way: who may use a module, who has the
// GIL, and how errors cross over.

#ifndef GRAFT_LIB_PYTHON_RUN_H_
#define GRAFT_LIB_PYTHON_RUN_H_

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "absl/status/statusor.h"
#include "graft/ir/module.h"
#include "graft/tool/format.h"

namespace graft::python {

namespace nb = nanobind;

// Becomes `graft.Error`.
struct Error : std::exception {
  explicit Error(absl::Status cause) : status(std::move(cause)) {}
  absl::Status status;
};

// What handles share with their module. One without a module stands for a run whose graphs the
// library owns. All of it is guarded by the GIL.
struct Home {
  std::shared_ptr<const Registry> registry;
  std::optional<Module> module;
  // Of the file that it came from.
  const tool::Format* format = nullptr;
  std::string path;

  int runs = 0;
  std::thread::id runner;

  // Refuses while another thread has a run here.
  void CheckThread() const;
};
using HomePtr = std::shared_ptr<Home>;

// A call into the library. While it lasts, no other thread may use the module, and nothing else
// may change it.
class Run {
 public:
  enum Access : uint8_t { kRead, kWrite };

  Run(HomePtr home, Access access);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  // Does `work` without the GIL, until a callback needs that. The callback then keeps it, as to
  // take it anew each time would mean waiting for every busy thread.
  template <typename Work>
  auto Released(const Work& work) {
    thread_state_ = PyEval_SaveThread();
    try {
      auto result = work();
      Finish();
      return result;
    } catch (...) {
      Finish();
      throw;
    }
  }

  // For a callback, before it touches Python. Gives the home of the handles that it passes.
  static HomePtr EnterPython();
  // For a callback that must answer with a status. `Released` raises what it threw.
  static absl::Status Catching(const std::function<void()>& callback);
  // Fails after Ctrl-C. It is cheap to call often.
  static absl::Status Poll();

 private:
  void Reacquire();
  // Takes the GIL back, and raises what `Catching` has caught.
  void Finish();

  HomePtr home_;
  Run* outer_;
  PyThreadState* thread_state_ = nullptr;  // Null while the GIL is held.
  std::exception_ptr raised_;
  std::chrono::steady_clock::time_point next_poll_;
};

[[noreturn]] void Raise(const std::string& message);
inline void Check(const absl::Status& status) {
  if (!status.ok()) throw Error(status);
}
template <typename T>
T Take(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

// A Python object that the library may copy and drop without the GIL.
using Kept = std::shared_ptr<const nb::object>;
Kept Keep(nb::object object);

// Names from a model need not be UTF-8.
nb::str Text(std::string_view bytes);
nb::object Import(const char* module, const char* name);

}  // namespace graft::python

#endif  // GRAFT_LIB_PYTHON_RUN_H_
