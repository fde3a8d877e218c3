#include "lib/ir/names.h"

#include <algorithm>

#include "lib/support/closest.h"

namespace graft {
namespace internal {

NameIndex::NameIndex(const Graph& graph) : outputs_(graph.outputs()) {
  const auto add = [&](Value value) { values_[value.name()].push_back(value); };
  std::ranges::for_each(graph.inputs(), add);
  std::ranges::for_each(graph.constants(), add);
  for (const Node node : graph.operators()) std::ranges::for_each(node.results(), add);
  for (const Output& output : outputs_) values_.try_emplace(output.name, Values{output.value});
  values_.erase("");
}

absl::StatusOr<Value> NameIndex::Find(std::string_view name) const {
  const auto found = values_.find(name);
  if (found != values_.end() && found->second.size() == 1) return found->second.front();
  if (found != values_.end()) {
    return Invalid(found->second.size(), " values are named ", ToString(Attr(name)));
  }
  std::vector<std::string_view> known;
  for (const auto& [other, values] : values_) known.push_back(other);
  std::ranges::sort(known);
  return absl::NotFoundError(
      Cat("no value is named ", ToString(Attr(name)), DidYouMean(name, known)));
}

}  // namespace internal

absl::StatusOr<Value> Graph::Find(std::string_view name) const {
  return internal::NameIndex(*this).Find(name);
}

}  // namespace graft
