// The names of one graph that is being written. ONNX wants each to differ from all in the graphs
// around it.

#ifndef GRAFT_LIB_ONNX_SCOPE_H_
#define GRAFT_LIB_ONNX_SCOPE_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "lib/support/strings.h"

namespace graft::onnx {

class Scope {
 public:
  explicit Scope(const Scope* outer = nullptr) : outer_(outer) {}

  // Whether the name was free. It no longer is.
  bool Take(std::string_view name) {
    return !name.empty() && !IsTakenOutside(name) && names_.emplace(name).second;
  }

  // `wish` with a number that makes it free.
  std::string TakeLike(std::string_view wish) {
    while (true) {
      std::string name = Cat(wish.empty() ? "t" : wish, wish.empty() ? "" : "_", next_++);
      if (Take(name)) return name;
    }
  }

 private:
  bool IsTakenOutside(std::string_view name) const {
    for (const Scope* scope = outer_; scope != nullptr; scope = scope->outer_) {
      if (scope->names_.contains(name)) return true;
    }
    return false;
  }

  const Scope* outer_;
  absl::flat_hash_set<std::string, StringHash, std::equal_to<>> names_;
  int64_t next_ = outer_ != nullptr ? outer_->next_ : 0;
};

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_SCOPE_H_
