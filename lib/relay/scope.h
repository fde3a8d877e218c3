// The variables that are in scope while Relay text is parsed.
//
// Names are printed without escapes, so only the declarations tell where one ends: `%a.0` is a
// variable of that name if there is one, and otherwise field 0 of `%a`.

#ifndef GRAFT_LIB_RELAY_SCOPE_H_
#define GRAFT_LIB_RELAY_SCOPE_H_

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "lib/relay/lexer.h"
#include "lib/relay/syntax.h"
#include "lib/support/strings.h"

namespace graft::relay {

class Scope {
 public:
  static constexpr size_t kMaxNameSize = 1024;

  void Declare(std::string_view name, Expr* expr) {
    shadowed_.emplace_back(name, std::exchange(variables_[name], expr));
  }
  // A free variable outlives the block that first mentions it.
  void DeclareFree(std::string_view name, Expr* expr) { variables_[name] = expr; }

  size_t mark() const { return shadowed_.size(); }
  // Ends the declarations made since `mark`.
  void Leave(size_t mark) {
    for (; shadowed_.size() > mark; shadowed_.pop_back()) {
      variables_[shadowed_.back().first] = shadowed_.back().second;
    }
  }

  // The variable with the longest name that `text` starts with, or null, and the size of that name.
  std::pair<Expr*, size_t> Find(std::string_view text) const {
    for (size_t size = std::min(text.size(), kMaxNameSize); size > 0; --size) {
      if (size < text.size() && IsWordCharacter(text[size])) continue;
      const auto found = variables_.find(text.substr(0, size));
      if (found != variables_.end() && found->second != nullptr) return {found->second, size};
    }
    return {};
  }

 private:
  absl::flat_hash_map<std::string_view, Expr*, StringHash> variables_;
  std::vector<std::pair<std::string_view, Expr*>> shadowed_;
};

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_SCOPE_H_
