// The parts of the extension `graft._core`, and what they need of each other.

#ifndef GRAFT_LIB_PYTHON_BINDING_H_
#define GRAFT_LIB_PYTHON_BINDING_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "graft/ir/status.h"
#include "graft/pattern/pattern.h"
#include "graft/rewrite/observer.h"
#include "graft/rewrite/outcome.h"
#include "graft/rewrite/target.h"
#include "graft/tool/tool.h"
#include "lib/python/casters.h"
#include "lib/python/held.h"

namespace graft::python {

using nb::literals::operator""_a;

// A callable whose signature the stubs state.
template <typename Signature>
using Function = nb::typed<nb::callable, Signature>;

// The operators, formats and passes that come with Graft.
const tool::Setup& BuiltIn();
struct HeldRegistry {
  std::shared_ptr<const Registry> registry;
};
std::shared_ptr<const Registry> RegistryOf(const std::optional<HeldRegistry>& given);

// In C++ a pattern's class says what it binds.
struct HeldPattern {
  enum Binds : uint8_t { kValue, kNode, kOp, kList };
  Pattern pattern;
  Binds binds = kValue;
  // For a meaning: what `match[pattern]` gives.
  nb::object (*extract)(const HomePtr&, Node) = nullptr;

  // Refuses one so deep that compiling it would overflow the stack.
  static HeldPattern Over(const Pattern& pattern, Binds binds,
                          const std::vector<HeldPattern>& parts);
  int depth = 0;
};
std::vector<Pattern> PatternsOf(const std::vector<HeldPattern>& patterns);

struct HeldTarget {
  std::shared_ptr<const Target> target;
  Target* own = nullptr;  // Null for a built-in one.
  // Each run that uses the target has a copy.
  std::shared_ptr<const void> lease = std::make_shared<char>();
};
using AnyTarget = std::variant<HeldTarget, std::string>;
HeldTarget TargetOf(const AnyTarget& any);

// The targets and observers of a run. No target can be changed while this lives.
class Company {
 public:
  Company(const std::vector<AnyTarget>& targets, const std::vector<nb::object>& observers);

  const std::vector<const Target*>& targets() const { return targets_; }
  // One of them looks for Ctrl-C.
  const std::vector<Observer*>& observers() const { return observers_; }

 private:
  std::vector<HeldTarget> held_;
  std::vector<const Target*> targets_;
  std::vector<std::shared_ptr<Observer>> owned_;
  std::vector<Observer*> observers_;
};

// What a Python callback returned. `who` names it in the error for any other object.
Outcome OutcomeOf(nb::handle answer, std::string_view who);
// Passes `call` the edit, and ends the edit's life in Python after that.
Outcome CallWithEdit(const HomePtr& home, Edit& edit,
                     const std::function<nb::object(nb::handle)>& call, std::string_view who);
// Raises the edit's first wrong call. An abandoned edit goes on with null handles.
void CheckStaged(const Edit& edit);

// Gives the class a `_repr_html_`, which is the function of that name in `graft._display`.
void ShowInNotebook(nb::handle type, const char* function);

void BindTypes(nb::module_& m);
void BindGraphs(nb::module_& m);
void BindModules(nb::module_& m);
void BindPatterns(nb::module_& m);
void BindMatches(nb::module_& m);
void BindEdits(nb::module_& m);
void BindMeanings(nb::module_& m);
void BindTargets(nb::module_& m);
void BindObservers(nb::module_& m);
void BindRewriting(nb::module_& m);
void BindPasses(nb::module_& m);
void BindChecks(nb::module_& m);

}  // namespace graft::python

#endif  // GRAFT_LIB_PYTHON_BINDING_H_
