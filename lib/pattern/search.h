// The backtracking search for the bindings of one program at one root.
//
// It works like a Prolog machine: a linked list of goals still to prove, a stack of choices to
// resume, and a trail of bindings to undo. It does not recurse, and once warm it does not allocate.
// A program with a route (route.h) needs none of the three, and follows that instead.

#ifndef GRAFT_LIB_PATTERN_SEARCH_H_
#define GRAFT_LIB_PATTERN_SEARCH_H_

#include <cstdint>
#include <limits>
#include <memory>
#include <vector>

#include "graft/pattern/match.h"
#include "lib/ir/storage.h"
#include "lib/pattern/program.h"
#include "lib/support/stack.h"

namespace graft::internal {

// What a step holds before it is bound. An absent operand is 0.
inline constexpr Id kUnbound = std::numeric_limits<Id>::max();

struct Bindings {
  struct Entry {
    StepId step;
    Id value;
    Id previous;
  };

  const Program* program = nullptr;
  const Storage* storage = nullptr;
  Id root = 0;
  std::vector<Id> values;  // By step.
  Stack<Entry> trail;
  // Whether the values come from the route, and the trail is not in use.
  bool is_routed = false;
  // Set for a match that outlasts its search.
  std::shared_ptr<const Program> program_owner;

  // Calls `visit(StepId, Id value)` for each binding in the order made. An element of a list binds
  // its steps once more for each operand.
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (const Entry& entry : trail) {
      if (entry.value != kUnbound) visit(entry.step, entry.value);
    }
    if (!is_routed) return;
    for (const Hop& hop : program->route.hops) {
      if (hop.extra != Hop::Extra::kCompare) visit(hop.to, values[hop.to]);
    }
  }
  // Calls `visit(Id node)` for each covered node, perhaps more than once.
  template <typename Visit>
  void ForEachCovered(Visit visit) const {
    ForEach([&](StepId step, Id value) {
      if (program->steps[step].covers) visit(value);
    });
  }
};

// Why a goal failed.
enum class Fault : uint8_t {
  kOtherKind,  // Of operator, leaf or result, or an operand that is absent.
  kOtherValue,
  kOperandCount,
  kTest,
  kBody,
  kNoOtherRoot,
  kNoParent,
  kTwoParents,
  kOffPath,
  kEscapes,
};

struct Failure {
  Fault fault = Fault::kOtherKind;
  StepId step = 0;
  Id value = 0;
  Id other = 0;  // The second value or the user that the fault is about.
  // The node of which `value` is an operand, if it is one.
  Id user = 0;
  int progress = -1;
};

// A covered node, and one of its uses that lies outside the match.
struct Escape {
  Id node = 0;
  UseId use = 0;
};

class Search {
 public:
  explicit Search(const Storage& storage);
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;
  ~Search();

  // Finds the first binding. With `explain`, the failure that came furthest is kept.
  bool First(const Program& program, Id root, bool explain = false) {
    if (explain || program.route.hops.empty()) return FirstByGoals(program, root, explain);
    if (bindings_.program != &program || !bindings_.is_routed) Load(program, /*is_routed=*/true);
    bindings_.values[program.root] = bindings_.root = root;
    swaps_left_ = swaps_made_ = 0;
    return Follow(program.route.hops.data());
  }
  // Finds the next one. The graph must not have changed.
  bool Next() {
    return bindings_.is_routed ? swaps_left_ != 0 && Follow(TakeNextSwap()) : Resume();
  }

  const Bindings& bindings() const { return bindings_; }
  static const Bindings& BindingsOf(const Match& match) { return *match.bindings_; }
  const Match& match() const { return match_; }
  // A copy of the match that stays valid when the search goes on.
  Match Keep(std::shared_ptr<const Program> program) const;
  const Failure& furthest_failure() const { return failure_; }
  // How many parts of the pattern are bound.
  int Progress() const;

  // A node of 0 if nothing escapes.
  Escape FindEscape() {
    // A lone use is the one through which the search came.
    const auto is_plainly_inside = [&](StepId step) {
      const Id node = bindings_.values[step];
      return storage_.HasOneUse(node) && !storage_[node].has(Record::kManyResults);
    };
    if (!bindings_.is_routed) return FindEscapeInFull();
    for (const StepId step : bindings_.program->route.private_steps) {
      if (!is_plainly_inside(step)) return FindEscapeInFull();
    }
    return {};
  }

 private:
  using GoalId = uint32_t;
  static constexpr GoalId kProved = std::numeric_limits<GoalId>::max();
  static constexpr GoalId kFailed = kProved - 1;

  struct Goal {
    StepId step;
    Id value;
    GoalId next;
    // 0 at first. When a choice resumes the goal, which alternative is due.
    uint32_t resume;
  };
  struct Choice {
    Goal goal;
    uint32_t trail_size;
    uint32_t goals_size;
  };

  void Load(const Program& program, bool is_routed);

  // Following a route.
  bool Follow(const Hop* hop);
  bool PassesExtra(const Hop& hop, Id value);
  const Hop* TakeNextSwap();

  // Proving goals.
  bool FirstByGoals(const Program& program, Id root, bool explain);
  void Reset(const Program& program, Id root);
  void Unwind(uint32_t trail_size);
  bool Prove(Goal goal);
  bool Resume();

  // Each of these works on one goal and gives the goal to go on with.
  GoalId Advance(const Step& step, const Goal& goal);
  GoalId MatchOp(const Step& step, const Goal& goal);
  GoalId MatchVariadicOp(const Step& step, const Goal& goal, bool swapped);
  GoalId MatchEither(const Step& step, const Goal& goal);
  GoalId MatchElement(const Step& step, const Goal& goal);
  GoalId MatchOtherRoot(const Step& step, const Goal& goal);
  GoalId MatchUsers(const Step& step, const Goal& goal);
  GoalId MatchBody(const Step& step, const Goal& goal);
  GoalId MatchRegion(const Step& step, const Goal& goal);

  // An explanation needs the very failures that looking ahead would spare.
  bool MayBind(StepId step, Id value) const {
    return steps_[step].heads.MayHold(storage_[value].op) || explain_;
  }
  GoalId Push(StepId step, Id value, GoalId next) {
    goals_.push({step, value, next, 0});
    return goals_.size() - 1;
  }
  void Offer(const Goal& goal, uint32_t resume) {
    choices_.push(
        {{goal.step, goal.value, goal.next, resume}, bindings_.trail.size(), goals_.size()});
  }
  void Bind(StepId step, Id value) {
    bindings_.trail.push({step, value, bindings_.values[step]});
    bindings_.values[step] = value;
  }
  GoalId Fail(Fault fault, StepId step, Id value, Id other = 0) {
    if (explain_) [[unlikely]]
      NoteFailure({fault, step, value, other});
    return kFailed;
  }
  void NoteFailure(Failure failure);

  // Whether `step` could match `value` now. Binds nothing.
  bool Probe(StepId step, Id value);
  Escape FindEscapeInFull();

  const Storage& storage_;
  const Step* steps_ = nullptr;
  Bindings bindings_;
  Match match_;
  Stack<Goal> goals_;
  Stack<Choice> choices_;
  // By their bits in the route: the nodes still to be tried swapped, and those that are now.
  uint32_t swaps_left_ = 0;
  uint32_t swaps_made_ = 0;
  bool explain_ = false;
  Failure failure_;
  std::vector<Id> covered_;
  std::unique_ptr<Search> prober_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_PATTERN_SEARCH_H_
