// Builds a graph that holds a pattern, from the root down.

#ifndef GRAFT_LIB_CHECK_GENERATOR_H_
#define GRAFT_LIB_CHECK_GENERATOR_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graft/ir/module.h"
#include "graft/rewrite/meaning.h"
#include "lib/check/choices.h"
#include "lib/pattern/term.h"

namespace graft::internal {

struct Specimen {
  Module module;
  // What each input of the main graph held while it was built. One that is pinned, such as a list
  // of axes, must hold just that.
  std::vector<Tensor> inputs = {};
  std::vector<bool> pinned = {};
};

struct Attempt {
  // Nothing if the choices do not lead to a valid graph that passes the pattern's tests.
  std::optional<Specimen> specimen;
  // How many parts of the pattern were made by then, and the first choice of the part that failed.
  int progress = 0;
  size_t first_suspect = 0;
};

class Generator {
 public:
  // The dialect must outlive it.
  Generator(const Registry& registry, const Dialect& dialect);

  Attempt Generate(const Term& pattern, Choices& choices);

 private:
  class Build;
  class Use;

  // The operators of the dialect that a pattern takes.
  const std::vector<const OpDef*>& Candidates(const Term& op);

  const Registry& registry_;
  const Dialect& dialect_;
  std::vector<const OpDef*> ops_;
  absl::flat_hash_map<const Term*, std::vector<const OpDef*>> candidates_;
  // What stands around the pattern: a transpose, a reshape, or any operator with a meaning.
  std::vector<TermPtr> neighbours_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_CHECK_GENERATOR_H_
