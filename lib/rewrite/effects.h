#ifndef GRAFT_LIB_REWRITE_EFFECTS_H_
#define GRAFT_LIB_REWRITE_EFFECTS_H_

#include <vector>

#include "graft/ir/node.h"

namespace graft::internal {

// Answers `HasEffects` for many nodes of one module, which may gain graphs meanwhile.
class Effects {
 public:
  bool Of(Node node);

 private:
  std::vector<bool> graphs_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_EFFECTS_H_
