// Matches, and matching without rewriting.

#include <string>
#include <vector>

#include "graft/pattern/matcher.h"
#include "lib/python/binding.h"

namespace graft::python {
namespace {

// After a change the match is looked up again, which may run the pattern's tests.
template <typename Read>
auto Reading(const HeldMatch& self, const Read& read) {
  const Run run(self.home(), Run::kRead);
  if (!self->is_alive()) Raise("the match is stale: the graph has changed there");
  return read(*self, self.home());
}

nb::object Bound(const HeldMatch& self, const HeldPattern& handle) {
  return Reading(self, [&](const Match& match, const HomePtr& home) -> nb::object {
    if (handle.binds == HeldPattern::kList)
      return nb::cast(HoldAll<Value>(home, match[ListPattern(handle.pattern.term())]));
    const Value value = match[handle.pattern];
    if (value == Value()) return nb::none();
    if (!value)
      throw nb::key_error((ToString(handle.pattern) + " is not part of the pattern").c_str());
    if (handle.extract != nullptr) return handle.extract(home, value.node());
    if (handle.binds == HeldPattern::kValue) return nb::cast(Hold(home, value));
    return nb::cast(Hold(home, match[NodePattern(handle.pattern.term())]));
  });
}

void BindMatch(nb::module_& m) {
  using Self = const HeldMatch&;
  nb::class_<HeldMatch> type(m, "Match",
                             "What each part of a pattern is bound to. It can be kept, and follows "
                             "later changes for as long as the pattern fits there.");
  type.def("__getitem__", Bound,
           nb::sig("def __getitem__(self, pattern: Pattern, /) -> typing.Any"),
           "A Node for an operator, a list for a list, the struct for a meaning, and otherwise a "
           "Value. None if the pattern took no part.")
      .def_prop_ro("root",
                   [](Self self) {
                     return Reading(self, [](const Match& match, const HomePtr& home) {
                       return Hold(home, match.root());
                     });
                   })
      .def_prop_ro("is_alive",
                   [](Self self) {
                     const Run run(self.home(), Run::kRead);
                     return !self.is_gone() && self->is_alive();
                   })
      .def(
          "has",
          [](Self self, const HeldPattern& handle) {
            return Reading(self, [&](const Match& match, const HomePtr&) {
              return match.has(handle.pattern);
            });
          },
          "pattern"_a, "Whether it took part.")
      .def(
          "all",
          [](Self self, const HeldPattern& handle) {
            return Reading(self, [&](const Match& match, const HomePtr& home) {
              return HoldAll<Value>(home, match.all(handle.pattern));
            });
          },
          "pattern"_a, "All that a pattern inside `variadic`, or a dominator's path, was bound to.")
      .def_prop_ro(
          "covered",
          [](Self self) {
            return Reading(self, [](const Match& match, const HomePtr& home) {
              return HoldAll<Node>(home, match.covered());
            });
          },
          "The nodes bound by operator patterns, in the order in which they run.")
      .def("__repr__", [](Self self) {
        const Run run(self.home(), Run::kRead);
        if (self.is_gone() || !self->is_alive()) return Text("<stale match>");
        return Text("<match at " + Label(self->root()) + ">");
      });
  ShowInNotebook(type, "show_match");
}

std::vector<HeldGraph> GraphsOf(const AnyGraph& where) {
  const auto* module = std::get_if<HeldModule>(&where);
  if (module == nullptr) return {GraphOf(where)};
  std::vector<HeldGraph> graphs;
  graphs.reserve((*module)->num_graphs());
  for (int i = 0; i < (*module)->num_graphs(); ++i)
    graphs.push_back(HoldGraph(module->home, (*module)->graph(i)));
  return graphs;
}

// Calls `found(graph, what search(matcher, graph) gave)` for each graph.
void Search(const AnyGraph& where, const HeldPattern& pattern, const auto& search,
            const auto& found) {
  std::optional<Matcher> matcher;
  for (const HeldGraph& held : GraphsOf(where)) {
    const Graph& graph = **held;
    if (!matcher) matcher = Take(Matcher::Compile(graph.registry(), pattern.pattern));
    found(held, Run(held.home(), Run::kRead).Released([&] { return search(*matcher, graph); }));
  }
}

std::vector<HeldMatch> FindAllIn(const AnyGraph& where, const HeldPattern& pattern, bool outside) {
  std::vector<HeldMatch> all;
  Search(
      where, pattern,
      [&](const Matcher& matcher, const Graph& graph) { return matcher.FindAll(graph, {outside}); },
      [&](const HeldGraph& graph, std::vector<Match> matches) {
        for (Match& match : matches) all.emplace_back(graph, std::move(match));
      });
  return all;
}

std::vector<NearMiss> ExplainIn(const AnyGraph& where, const HeldPattern& pattern, bool outside) {
  std::vector<NearMiss> all;
  Search(
      where, pattern,
      [&](const Matcher& matcher, const Graph& graph) { return matcher.Explain(graph, {outside}); },
      [&](const HeldGraph&, const std::vector<NearMiss>& misses) {
        all.insert(all.end(), misses.begin(), misses.end());
      });
  return all;
}

std::optional<HeldMatch> MatchAt(const HeldNode& root, const HeldPattern& pattern, bool outside) {
  const Run run(root.home(), Run::kRead);
  if (!root->is_alive()) return std::nullopt;
  const Matcher matcher = Take(Matcher::Compile(root->graph().registry(), pattern.pattern));
  std::optional<Match> match = matcher.MatchAt(*root, {outside});
  return match ? std::optional(HeldMatch(root, *std::move(match))) : std::nullopt;
}

}  // namespace

void BindMatches(nb::module_& m) {
  BindMatch(m);
  nb::class_<NearMiss>(m, "NearMiss", "A place where a pattern or a rule did not apply, and why.")
      .def_prop_ro("where", [](const NearMiss& self) { return Text(self.where); })
      .def_prop_ro("part", [](const NearMiss& self) { return Text(self.part); })
      .def_prop_ro("reason", [](const NearMiss& self) { return Text(self.reason); })
      .def_ro("progress", &NearMiss::progress, "How many parts had been bound by then.")
      .def("__repr__", [](const NearMiss& self) { return Text(ToString(self)); });
  const auto outside = "allow_outside_users"_a = false;
  m.def("find_all", FindAllIn, "where"_a, "pattern"_a, nb::kw_only(), outside,
        "The first match at each root of a graph, or of all graphs of a module. They may overlap.");
  m.def("match_at", MatchAt, "root"_a, "pattern"_a, nb::kw_only(), outside,
        "The first match whose root is this node.");
  m.def("explain", ExplainIn, "where"_a, "pattern"_a, nb::kw_only(), outside,
        "The nodes that could be the root but do not match, the nearest misses of a graph first.");
}

}  // namespace graft::python
