// Matching without rewriting.

#ifndef GRAFT_PATTERN_MATCHER_H_
#define GRAFT_PATTERN_MATCHER_H_

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/graph.h"
#include "graft/ir/node.h"
#include "graft/ir/op.h"
#include "graft/pattern/match.h"
#include "graft/pattern/pattern.h"

#pragma GCC visibility push(default)
namespace graft {

namespace internal {
struct Program;
}  // namespace internal

struct MatchOptions {
  // As if every operator in the pattern were `shared()`.
  bool allow_outside_users = false;
};

// A place where a pattern or a rule did not apply.
struct NearMiss {
  Node root;  // Stale if a later rewrite erased it.
  // The root's label, the part of the pattern that failed, and why.
  std::string where;
  std::string part;
  std::string reason;
  // How many parts of the pattern had been bound by then.
  int progress = 0;
};

// "at %9: operand 1 of %7 is an input, not a constant (matching const)"
std::string ToString(const NearMiss& miss);

// A compiled pattern. It is immutable, so threads can share it. It matches nothing in a graph that
// was made with another registry.
class Matcher {
 public:
  static absl::StatusOr<Matcher> Compile(const Registry& registry, const Pattern& pattern);

  // The first binding whose root is `root`.
  std::optional<Match> MatchAt(Node root, const MatchOptions& options = {}) const;
  // Every binding whose root is `root`, in the order in which a rule would be offered them.
  std::vector<Match> BindingsAt(Node root, const MatchOptions& options = {}) const;
  // The first binding at each root, in the graph's order. They may overlap.
  std::vector<Match> FindAll(const Graph& graph, const MatchOptions& options = {}) const;
  // The nodes that could be the root but do not match, the nearest misses first.
  std::vector<NearMiss> Explain(const Graph& graph, const MatchOptions& options = {}) const;

 private:
  explicit Matcher(std::shared_ptr<const internal::Program> program)
      : program_(std::move(program)) {}

  std::shared_ptr<const internal::Program> program_;
};

// Compiles `pattern` and finds its matches in one call.
absl::StatusOr<std::vector<Match>> FindAll(const Graph& graph, const Pattern& pattern,
                                           const MatchOptions& options = {});

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_PATTERN_MATCHER_H_
