// Targets: what a runtime accepts. docs/targets.md is the manual.
//
// A target answers one question about a node: accepted, or refused for this reason. Given to the
// rewriter, it keeps every rule from turning accepted operators into a refused one.

#ifndef GRAFT_REWRITE_TARGET_H_
#define GRAFT_REWRITE_TARGET_H_

#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "graft/ir/attr.h"
#include "graft/ir/module.h"
#include "graft/ir/node.h"
#include "graft/ir/op.h"
#include "graft/rewrite/outcome.h"

#pragma GCC visibility push(default)
namespace graft {

// Must outlive the runs that use it. Once filled, it serves many threads.
class Target {
 public:
  struct Requirement {
    // Completes "it needs ...".
    std::string what;
    // A constant operand has a value, which may be opaque.
    std::function<bool(const OpCall& call)> holds;
  };

  // One way in which the runtime takes an operator. All of it must hold.
  struct Form {
    // The elements of operands and results, as in "qi8 ci8 i32|_ -> qi8". Empty for any.
    //   i8, qi8, ci8   int8: any, with one scale, with one scale or one per channel
    //   _  *           absent, anything
    //   T=f32|i8       one of these; each later T has the same element type
    //   Q=f32|i8       likewise, and the same quantization
    // The last entry of each side stands for any further ones too.
    std::string types = {};
    // The least rank of the first operand, and the most of any operand or result. A rank that is
    // not known passes.
    int min_rank = 0;
    int max_rank = std::numeric_limits<int>::max();
    // For each key, the list of values that are allowed.
    Attrs attrs = {};
    // The operands that must be constants, where present.
    std::vector<int> constants = {};
    std::vector<Requirement> requirements = {};
  };

  struct Refusal {
    Node node;
    std::string reason;
  };

  // It starts by refusing every operator.
  explicit Target(std::string name);
  Target(Target&&) noexcept;
  Target& operator=(Target&&) noexcept;
  ~Target();

  const std::string& name() const;

  // Adds a form to each of the operators. A name that ends in '*' stands for all that start so and
  // have no forms of their own. Refuses `types` that it cannot read.
  absl::Status Allow(const std::vector<std::string>& ops, Form form);
  // Takes away the forms of these operators, also those that they have from a name with '*'.
  void Refuse(const std::vector<std::string>& ops);

  // Accepts, or declines with the reason. Inputs and constants are always accepted.
  Outcome Judge(Node node) const;
  // The same for an operator that is in no graph.
  Outcome Judge(const OpCall& call) const;
  // The refused operators of all graphs in order, up to `limit`.
  std::vector<Refusal> Refusals(const Module& module,
                                size_t limit = std::numeric_limits<size_t>::max()) const;

 private:
  struct Table;
  std::unique_ptr<Table> table_;
};

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_REWRITE_TARGET_H_
