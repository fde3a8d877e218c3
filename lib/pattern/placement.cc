#include "lib/pattern/placement.h"

#include <algorithm>
#include <optional>

namespace graft::internal {
namespace {

// Nothing if the operator has no place for one of them.
std::optional<Placement> Place(const Term& term, std::span<const int> positions) {
  Placement placement;
  for (size_t i = 0; i < term.children.size(); ++i) {
    const Term::Kind kind = term.children[i]->kind;
    const bool is_list = kind == Term::Kind::kVariadic || kind == Term::Kind::kTuple;
    if (!positions.empty() && (i >= positions.size() || is_list)) return std::nullopt;
    const size_t position = positions.empty() ? i : positions[i];
    if (position >= placement.operands.size()) placement.operands.resize(position + 1);
    placement.operands[position] = term.children[i].get();
  }
  return placement;
}

}  // namespace

std::vector<Placement> PlacementsOf(const Registry::Table& table, const Term& term) {
  std::vector<Placement> placements = {*Place(term, {})};
  const auto ops = table.ops_by_meaning.find(term.ops.meaning);
  if (ops == table.ops_by_meaning.end()) return placements;
  for (const OpId id : ops->second) {
    const OpEntry& op = *table.ops[id];
    const Reading& reading = *op.Find(term.ops.meaning);
    if ((reading.kinds & term.ops.kinds) == 0) continue;
    auto known = placements.begin();
    if (!reading.operands.empty()) {
      const std::optional<Placement> own = Place(term, reading.operands);
      if (!own) continue;
      known = std::ranges::find(placements, own->operands, &Placement::operands);
      if (known == placements.end()) known = placements.insert(known, *own);
    }
    known->ops.push_back(id);
    if (op.max_operands != OpDef::kAnyNumber) known->most = std::max(known->most, op.max_operands);
  }
  if (placements.size() > 1 && placements.front().ops.empty()) placements.erase(placements.begin());
  return placements;
}

}  // namespace graft::internal
