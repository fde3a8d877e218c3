#include "lib/rewrite/draft.h"

#include "graft/ir/module.h"

namespace graft::internal {

AttrsId Draft::InternNewSetting(std::string_view key, Attr value) {
  Attrs setting;
  setting.Set(key, std::move(value));
  const AttrsId id = storage.InternVerbatim(setting);
  const auto& [own_key, own_value] = *storage.attrs(id).begin();
  recent_settings_[settings_seen_++ % recent_settings_.size()] = {id, own_key, &own_value,
                                                                  own_value.as_string()};
  return id;
}

AttrsId Draft::Apply(OpId op, AttrsId before, AttrsId setting) {
  return storage.InternAttrs(op, storage.attrs(before).With(storage.attrs(setting)));
}

void Draft::Discard() {
  // In reverse, which leaves the free slots in the order they had.
  while (!nodes.empty()) storage.Free(nodes.pop().id);
  // This cannot fail, since only staged nodes named these graphs.
  if (!graphs.empty()) storage.module->RemoveGraphs(graphs).IgnoreError();
  Clear();
}

void Draft::ClearRest() {
  has_inlined = false;
  status = absl::OkStatus();
  has_rest = false;
  entries.clear();
  graphs.clear();
}

void Draft::MarkNeeded() {
  for (const NewNode& node : nodes) storage[node.id].clear(Record::kNeeded);
  const auto need = [&](Id value) __attribute__((always_inline)) {
    Record& node = storage[storage.NodeOf(value)];
    const bool is_news = node.has(Record::kStaged) && !node.has(Record::kNeeded);
    if (is_news) node.set(Record::kNeeded);
    return is_news;
  };
  for (const Action& action : actions) {
    if (!IsStaged(action.target)) need(action.value);
  }
  // Operands are older than their users, so one pass will do unless `SetOperand` changed that.
  for (bool again = true; again;) {
    again = false;
    for (uint32_t i = nodes.size(); i-- > 0;) {
      const Id node = nodes[i].id;
      if (!storage[node].has(Record::kNeeded) && !(storage.HasEffects(node) && need(node)))
        continue;
      for (const UseRecord& use : storage.OperandsOf(node)) again |= need(use.value);
    }
    again = again && Has(Action::Kind::kSetOperand);
  }
}

}  // namespace graft::internal
