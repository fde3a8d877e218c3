// What the callbacks of one run share: options, warnings, and state of their own.
//
// Rules are const and may serve several runs at once, so whatever they remember belongs here.

#ifndef GRAFT_REWRITE_CONTEXT_H_
#define GRAFT_REWRITE_CONTEXT_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graft/ir/attr.h"

#pragma GCC visibility push(default)
namespace graft {

class Context {
 public:
  Context() = default;
  explicit Context(Attrs options) : options_(std::move(options)) {}

  // None if the option is not set.
  const Attr& option(std::string_view name) const { return options_[name]; }

  // Something that the user should know. A message that was given before is dropped.
  void Warn(std::string message);
  const std::vector<std::string>& warnings() const { return warnings_; }

  // The run's one object of type `T`, default-constructed at its first use.
  template <typename T>
  T& state() {
    std::shared_ptr<void>& slot = Slot(&kKey<T>);
    if (slot == nullptr) slot = std::make_shared<T>();
    return *static_cast<T*>(slot.get());
  }

 private:
  // Its address identifies `T` without RTTI.
  template <typename T>
  static constexpr char kKey = 0;

  std::shared_ptr<void>& Slot(const void* key);

  Attrs options_;
  std::vector<std::string> warnings_;
  std::vector<std::pair<const void*, std::shared_ptr<void>>> state_;
};

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_REWRITE_CONTEXT_H_
