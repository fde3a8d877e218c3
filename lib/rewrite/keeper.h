// Judges a draft before it is committed: by its operators' own checks, by targets, and by how much
// constant data it adds. Each is asked about the nodes as they would be afterwards.

#ifndef GRAFT_LIB_REWRITE_KEEPER_H_
#define GRAFT_LIB_REWRITE_KEEPER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "graft/rewrite/target.h"
#include "lib/ir/call_view.h"
#include "lib/pattern/bindings.h"
#include "lib/rewrite/draft.h"

namespace graft::internal {

class Keeper {
 public:
  explicit Keeper(Draft& draft) : draft_(draft), storage_(draft.storage), view_(storage_) {}

  // Must precede the questions. `match` may be null.
  void Survey(const Bindings* match);

  // The first fault that `OpDef::check` finds, and that was not there before.
  absl::Status FindFault();
  // Why the target refuses an operator that the draft makes out of accepted ones, or nothing.
  std::optional<std::string> FindRefusal(const Target& target);
  // The bytes of new constants, less the replaced operators' share in those that they read.
  int64_t Growth();

 private:
  // What the draft does to an operator that stays.
  struct Edited {
    AttrsId attrs = 0;
    std::vector<std::pair<uint32_t, Id>> operands = {};
  };

  Edited& Touch(Id node);
  void TouchUsers(Id value, Id successor);
  const OpCall& After(Id node, const Edited* edited);
  const std::vector<Id>& Replaced();
  std::optional<std::string> FindBreach(auto judge);

  Draft& draft_;
  const Storage& storage_;
  CallView view_;
  const Bindings* match_ = nullptr;
  std::map<Id, Edited> edited_;
  absl::flat_hash_map<Id, TypeId> retyped_;
  std::vector<Id> replaced_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_KEEPER_H_
