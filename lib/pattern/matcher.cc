#include "graft/pattern/matcher.h"

#include "graft/ir/status.h"
#include "lib/pattern/explain.h"
#include "lib/pattern/program.h"
#include "lib/pattern/search.h"

namespace graft {
namespace {

using internal::Id;
using internal::Program;
using internal::Search;
using internal::Storage;

// Skips the bindings that an outside user rules out. `found` says whether there is one now.
bool SkipEscaping(Search& search, bool found, const MatchOptions& options) {
  while (found && !options.allow_outside_users && search.FindEscape().node != 0) {
    found = search.Next();
  }
  return found;
}

bool CanMatchIn(const Program& program, const Graph& graph) {
  return &graph.storage().table() == program.registry;
}

std::vector<Id> AllNodes(const Storage& storage) {
  std::vector<Id> nodes = storage.inputs;
  for (const Id first : {storage.constants.first, storage.operators.first}) {
    for (Id id = first; id != 0; id = storage[id].next) nodes.push_back(id);
  }
  return nodes;
}

}  // namespace

absl::StatusOr<Matcher> Matcher::Compile(const Registry& registry, const Pattern& pattern) {
  GRAFT_ASSIGN_OR_RETURN(auto program, internal::CompileProgram(registry, pattern.term()));
  return Matcher(std::move(program));
}

std::optional<Match> Matcher::MatchAt(Node root, const MatchOptions& options) const {
  if (!root.is_alive() || !CanMatchIn(*program_, root.graph())) return std::nullopt;
  Search search(root.graph().storage());
  if (!SkipEscaping(search, search.First(*program_, root.id()), options)) return std::nullopt;
  return search.match();
}

std::vector<Match> Matcher::BindingsAt(Node root, const MatchOptions& options) const {
  if (!root.is_alive() || !CanMatchIn(*program_, root.graph())) return {};
  std::vector<Match> matches;
  Search search(root.graph().storage());
  for (bool found = search.First(*program_, root.id()); SkipEscaping(search, found, options);
       found = search.Next()) {
    matches.push_back(search.match());
  }
  return matches;
}

std::vector<Match> Matcher::FindAll(const Graph& graph, const MatchOptions& options) const {
  if (!CanMatchIn(*program_, graph)) return {};
  std::vector<Match> matches;
  Search search(graph.storage());
  for (const Id root : AllNodes(graph.storage())) {
    if (SkipEscaping(search, search.First(*program_, root), options)) {
      matches.push_back(search.match());
    }
  }
  return matches;
}

std::vector<NearMiss> Matcher::Explain(const Graph& graph, const MatchOptions& options) const {
  if (!CanMatchIn(*program_, graph)) return {};
  std::vector<NearMiss> misses;
  Search search(graph.storage());
  const internal::ProgramPtr explaining = Explaining(*program_);
  for (const Id root : AllNodes(graph.storage())) {
    search.TakeFurthestFailure();
    if (!search.First(*explaining, root)) {
      if (std::optional<NearMiss> miss = ExplainFailure(search)) misses.push_back(*std::move(miss));
      continue;
    }
    const internal::Escape escape = search.FindEscape();
    if (escape.node == 0) continue;
    NearMiss miss = ExplainRefusal(search, DescribeEscape(graph.storage(), escape));
    if (!SkipEscaping(search, true, options)) misses.push_back(std::move(miss));
  }
  internal::SortNearestFirst(misses);
  return misses;
}

absl::StatusOr<std::vector<Match>> FindAll(const Graph& graph, const Pattern& pattern,
                                           const MatchOptions& options) {
  GRAFT_ASSIGN_OR_RETURN(const Matcher matcher, Matcher::Compile(graph.registry(), pattern));
  return matcher.FindAll(graph, options);
}

}  // namespace graft
