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
  status = absl::OkStatus();
  has_rest = false;
  entries.clear();
  graphs.clear();
}

}  // namespace graft::internal
