// Observers, which see each commit.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graft/patterns/checker.h"
#include "graft/rewrite/rule.h"
#include "lib/python/binding.h"

namespace graft::python {
namespace {

struct HeldCommit {
  HeldCommit(const HomePtr& home, const Commit& commit)
      : rule(commit.rule.name()),
        exactness(commit.exactness),
        root(Hold(home, commit.root)),
        created(HoldAll<Node>(home, commit.created)),
        changed(HoldAll<Node>(home, commit.changed)),
        erased(HoldAll<Node>(home, commit.erased)) {
    for (const auto& [before, after] : commit.changes)
      changes.emplace_back(Hold(home, before), Hold(home, after));
  }

  std::string rule;
  Exactness exactness;
  HeldNode root;
  std::vector<HeldNode> created, changed, erased;
  std::vector<std::pair<HeldValue, HeldValue>> changes;
};

// The base of those that are written in Python.
struct PythonObserver {};

struct HeldTracer : PythonObserver {
  Kept sink;
};

struct HeldChecker : PythonObserver {
  std::shared_ptr<patterns::RewriteChecker> checker;
  const patterns::RewriteChecker::Counts& counts() const {
    if (checker.use_count() > 1) Raise("a run is using the checker");
    return checker->counts();
  }
};

class Forwarder : public Observer {
 public:
  explicit Forwarder(nb::object observer) : observer_(std::move(observer)) {}

  Outcome BeforeCommit(const Commit& commit) override {
    const HomePtr home = Run::EnterPython();
    Outcome outcome = Accept();
    GRAFT_RETURN_IF_ERROR(Run::Catching([&] {
      const nb::object answer = observer_.attr("before_commit")(HeldCommit(home, commit));
      if (!answer.is_none()) outcome = OutcomeOf(answer, "before_commit");
    }));
    return outcome;
  }
  absl::Status AfterCommit(const Commit& commit) override {
    const HomePtr home = Run::EnterPython();
    return Run::Catching([&] { observer_.attr("after_commit")(HeldCommit(home, commit)); });
  }

 private:
  nb::object observer_;
};

class Interruptible : public Observer {
 public:
  absl::Status AfterCommit(const Commit& /*commit*/) override { return Run::Poll(); }
};

std::shared_ptr<Observer> ObserverOf(const nb::object& given) {
  if (nb::isinstance<HeldTracer>(given)) {
    return std::make_shared<Tracer>(
        [sink = nb::cast<HeldTracer&>(given).sink](const std::string& text) {
          Run::EnterPython();
          (*sink)(Text(text));
        });
  }
  if (nb::isinstance<HeldChecker>(given)) {
    const auto& held = nb::cast<HeldChecker&>(given);
    return held.counts(), held.checker;
  }
  if (!nb::isinstance<PythonObserver>(given)) throw nb::type_error("that is no graft.Observer");
  return std::make_shared<Forwarder>(given);
}

}  // namespace

Company::Company(const std::vector<AnyTarget>& targets, const std::vector<nb::object>& observers) {
  for (const AnyTarget& target : targets)
    targets_.push_back(held_.emplace_back(TargetOf(target)).target.get());
  for (const nb::object& observer : observers)
    observers_.push_back(owned_.emplace_back(ObserverOf(observer)).get());
  observers_.push_back(owned_.emplace_back(std::make_shared<Interruptible>()).get());
}

void BindObservers(nb::module_& m) {
  nb::class_<HeldCommit>(m, "Commit", "An edit that changes a graph.")
      .def_ro("rule", &HeldCommit::rule, "Its name.")
      .def_ro("exactness", &HeldCommit::exactness)
      .def_ro("root", &HeldCommit::root)
      .def_ro("changes", &HeldCommit::changes, "Each value, with the one that takes its place.")
      .def_ro("created", &HeldCommit::created)
      .def_ro("changed", &HeldCommit::changed, "Known after the commit.")
      .def_ro("erased", &HeldCommit::erased, "Known after the commit.");
  nb::class_<PythonObserver>(m, "Observer", "Derive from it to see each commit of a run.")
      .def(nb::init<>())
      .def(
          "before_commit", [](nb::handle, const HeldCommit&) { return std::optional<Outcome>(); },
          "commit"_a, "The graph is still unchanged. To decline drops the edit.")
      .def("after_commit", [](nb::handle, const HeldCommit&) {}, "commit"_a);
  nb::class_<HeldTracer, PythonObserver>(m, "Tracer", nb::is_final(),
                                         "Describes each commit in a few lines of the text form.")
      .def(
          "__init__",
          [](HeldTracer* self, const Function<nb::object(nb::str)>& sink) {
            new (self) HeldTracer{{}, Keep(sink)};
          },
          "sink"_a);
  using Self = const HeldChecker&;
  nb::class_<HeldChecker, PythonObserver>(
      m, "RewriteChecker", nb::is_final(),
      "Evaluates each commit, and fails the run at the first that is less exact than it claims.")
      .def(
          "__init__",
          [](HeldChecker* self, uint64_t seed) {
            new (self) HeldChecker{{}, std::make_shared<patterns::RewriteChecker>(seed)};
          },
          "seed"_a = 0)
      .def_prop_ro("checked", [](Self self) { return self.counts().checked; })
      .def_prop_ro("not_evaluated", [](Self self) { return self.counts().not_evaluated; })
      .def_prop_ro("unbounded", [](Self self) { return self.counts().unbounded; });
}

}  // namespace graft::python
