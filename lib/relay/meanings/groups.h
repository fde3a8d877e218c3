// Each file of this folder defines a group of meanings.

#ifndef GRAFT_LIB_RELAY_MEANINGS_GROUPS_H_
#define GRAFT_LIB_RELAY_MEANINGS_GROUPS_H_

#include "graft/meaning/kit.h"
#include "lib/meaning/definitions.h"

namespace graft::relay::meanings {

void DefineMoves(internal::Definitions& all);
void DefineArithmetic(internal::Definitions& all);
void DefineLayers(internal::Definitions& all);
void SketchUse(Sketch& sketch);

inline Dims IntsIn(const Attr& attr) {
  if (attr.kind() == Attr::Kind::kInt) return {attr.as_int()};
  return {attr.as_ints().begin(), attr.as_ints().end()};
}

}  // namespace graft::relay::meanings

#endif  // GRAFT_LIB_RELAY_MEANINGS_GROUPS_H_
