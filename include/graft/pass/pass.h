// Passes: named lists of rule sets, with options and post hooks, and the registry that holds them.

#ifndef GRAFT_PASS_PASS_H_
#define GRAFT_PASS_PASS_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/attr.h"
#include "graft/ir/module.h"
#include "graft/rewrite/context.h"
#include "graft/rewrite/outcome.h"
#include "graft/rewrite/rewrite.h"
#include "graft/rewrite/rule.h"

#pragma GCC visibility push(default)
namespace graft {

// One rule set of a pass, or one piece of work on the module as a whole.
struct Stage {
  // The dialect of the modules that the stage is for; empty for all.
  std::string dialect = {};
  // If it names operators, a module with none of them skips the stage. That saves time where rules
  // take any root, or the function does much.
  std::vector<std::string> needs = {};
  std::vector<Rule> rules = {};
  Reuse reuse = Reuse::kOverlapping;
  Order order = Order::kProducersFirst;
  Repeat repeat = Repeat::kOnce;
  // Runs before the rules, if there are both. What it does through `ApplyEdit` and `Rewrite` is
  // observed, limited and counted like the commits of a rule. `context.state<RewriteOptions>()`
  // has the limits and the targets, for a function that tries things on a copy.
  std::function<absl::Status(Module& module, Context& context)> function = nullptr;
  // As in `RewriteOptions`.
  std::optional<int64_t> max_growth = std::nullopt;
  // That of the function, which does not run where less is allowed.
  Exactness exactness = Exactness::kExact;
  // Like `needs`, for the operators that this pattern's root can be.
  std::optional<Pattern> needs_root = std::nullopt;
  // Whether the rules go into one set with those of the stage before, and under its options.
  bool joins_previous = false;
  // Compiles a rule only once the module has the operators that it needs, which saves most of the
  // time on small models. One whose operators first appear during the stage waits until the other
  // rules have had their run.
  bool is_lazy = false;
  // Whether the rules are lowerings, which `Legalize` runs for the pipeline's targets. Lossy ones
  // run only if the pass has the option "lossy", and it is true.
  bool lowers = false;
};

// Callbacks read it as `edit.context().option(name)`.
struct PassOption {
  // In lower case with hyphens. The flag is this behind the pass's name: see `FlagName`.
  std::string name;
  std::string description;
  // A bool, an integer or a string, which decides what the flag takes.
  Attr default_value;
};

struct Pass {
  std::string name;
  // It never changes its meaning. Without one, the registry gives the next free one from 1000.
  std::optional<int> index = std::nullopt;
  std::string description = {};
  // They run in order, and share one context.
  std::vector<Stage> stages = {};
  std::vector<PassOption> options = {};
  // The passes to run after this one. They must be registered first, which rules out cycles.
  std::vector<std::string> post_hooks = {};
  // Whether another pass of this name takes its place, whichever is registered first. That lets a
  // library add passes without breaking programs that have the name already.
  bool gives_way = false;
};

// "shape-inference-input-shapes" for the option "input-shapes" of ShapeInference.
std::string FlagName(const Pass& pass, const PassOption& option);
// The least exact default among the pass's rules.
Exactness ExactnessOf(const Pass& pass);
// Whether any stage is for modules of `dialect`.
bool AppliesTo(const Pass& pass, std::string_view dialect);

class PassRegistry {
 public:
  // Refuses a name or an index that is taken, and a post hook that is not registered.
  absl::Status Register(Pass pass);
  // Appends the stages and post hooks of `more` to the pass of that name, as a dialect does to add
  // what only it has. These hooks must have none of their own.
  absl::Status Extend(Pass more);

  // By name or by index. The error suggests a name that is close.
  absl::StatusOr<const Pass*> Find(std::string_view name_or_index) const;
  // By index.
  std::vector<const Pass*> passes() const;

 private:
  std::map<int, Pass> passes_;
};

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_PASS_PASS_H_
