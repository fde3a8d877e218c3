#include "graft/patterns/passes.h"

#include <utility>

#include "graft/ir/status.h"
#include "lists.h"

namespace graft::patterns {

absl::Status RegisterPasses(PassRegistry& registry) {
  for (const auto list : {GenericPasses, TflitePasses, RelayPasses}) {
    for (Pass& pass : list()) GRAFT_RETURN_IF_ERROR(registry.Register(std::move(pass)));
  }
  return absl::OkStatus();
}

}  // namespace graft::patterns
