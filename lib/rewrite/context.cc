#include "graft/rewrite/context.h"

#include <set>

namespace graft {

void Context::Warn(std::string message) {
  struct Given {
    std::set<std::string> messages;
  };
  if (state<Given>().messages.insert(message).second) warnings_.push_back(std::move(message));
}

std::shared_ptr<void>& Context::Slot(const void* key) {
  for (auto& [known, slot] : state_) {
    if (known == key) return slot;
  }
  return state_.emplace_back(key, nullptr).second;
}

}  // namespace graft
