#include "lib/check/generator.h"

#include <algorithm>
#include <utility>

#include "graft/meaning/meanings.h"
#include "lib/check/build.h"
#include "lib/ir/op_table.h"

namespace graft::internal {

Generator::Generator(const Registry& registry, const Dialect& dialect)
    : registry_(registry), dialect_(dialect) {
  for (const std::string& name : dialect.ops) ops_.push_back(registry.Find(name));
  std::erase(ops_, nullptr);
  if (dialect.ops.empty()) ops_ = registry.ops();
  std::vector<std::string> meaningful;
  for (const OpDef* op : ops_) {
    const bool has_meaning = !static_cast<const OpEntry*>(op)->readings.empty();
    if (has_meaning || op->has(Trait::kElementwise)) meaningful.push_back(op->name);
  }
  for (const Pattern& each :
       {op_for<Transpose>(), op_for<Reshape>(), meaningful.empty() ? is_op() : is_op(meaningful)}) {
    neighbours_.push_back(each.term());
  }
}

const std::vector<const OpDef*>& Generator::Candidates(const Term& op) {
  const auto [entry, is_new] = candidates_.try_emplace(&op);
  if (!is_new) return entry->second;
  const OpChoice& choice = op.ops;
  // An operator that no dialect lists, as a user's custom one, can be named in any.
  for (const std::string& name : choice.names) {
    const auto lists = [&](const Dialect* other) {
      return other != &dialect_ && std::ranges::count(other->ops, name) > 0;
    };
    if (std::ranges::none_of(Dialects(registry_), lists))
      entry->second.push_back(registry_.Find(name));
  }
  for (const OpDef* def : choice.names.empty() ? ops_ : std::vector<const OpDef*>()) {
    const Reading* reading = static_cast<const OpEntry*>(def)->Find(choice.meaning);
    const bool means =
        choice.meaning == nullptr || (reading != nullptr && (reading->kinds & choice.kinds) != 0);
    if (means && def->kernel && def->has(choice.traits) &&
        (choice.symbol == 0 || choice.symbol == def->symbol)) {
      entry->second.push_back(def);
    }
  }
  return entry->second;
}

Attempt Generator::Generate(const Term& pattern, Choices& choices) {
  choices.made.clear();
  return Build(*this, choices).Run(pattern);
}

}  // namespace graft::internal
