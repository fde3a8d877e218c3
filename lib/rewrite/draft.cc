#include "lib/rewrite/draft.h"

#include "graft/ir/module.h"

namespace graft::internal {

AttrsId Draft::InternSetting(std::string_view key, Attr&& value) {
  for (const AttrsId id : recent_settings_) {
    if (id == 0) break;
    const Attrs::Entry& entry = *storage.attrs(id).begin();
    if (SameText(entry.first, key) && entry.second == value) return id;
  }
  Attrs setting;
  setting.Set(key, std::move(value));
  const AttrsId id = storage.InternVerbatim(setting);
  return recent_settings_[settings_seen_++ % recent_settings_.size()] = id;
}

AttrsId Draft::WithSetting(Id node, AttrsId setting) {
  const OpId op = storage[node].op;
  const AttrsId before = storage[node].payload;
  Applied& known = applied_[(op + (3 * before) + (5 * setting)) % applied_.size()];
  if (known.op != op || known.before != before || known.setting != setting) {
    const Attrs after = storage.attrs(before).With(storage.attrs(setting));
    known = {op, before, setting, storage.InternAttrs(op, after)};
  }
  return known.after;
}

void Draft::Discard() {
  // In reverse, which leaves the free slots in the order they had.
  while (!nodes.empty()) storage.Free(nodes.pop().id);
  // This cannot fail, since only staged nodes named these graphs.
  if (!graphs.empty()) storage.module->RemoveGraphs(graphs).IgnoreError();
  Clear();
}

void Draft::ClearRest() {
  status = absl::OkStatus();
  has_rest = false;
  entries.clear();
  graphs.clear();
}

}  // namespace graft::internal
