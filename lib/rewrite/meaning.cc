#include "graft/rewrite/meaning.h"

#include <algorithm>
#include <memory>

#include "graft/ir/module.h"
#include "lib/ir/op_table.h"
#include "lib/pattern/term.h"
#include "lib/rewrite/draft.h"
#include "lib/support/strings.h"

namespace graft {
namespace internal {

struct DialectEntry : Dialect {
  bool is_defined = false;
  std::vector<std::pair<const MeaningId*, std::shared_ptr<const void>>> builders = {};
};

namespace {

constexpr int kMostKinds = 64;

DialectEntry& EntryNamed(Registry& registry, std::string_view name) {
  std::vector<std::shared_ptr<DialectEntry>>& entries = registry.table().dialects;
  const auto found = std::ranges::find(entries, name, &Dialect::name);
  if (found != entries.end()) return **found;
  return *entries.emplace_back(std::make_shared<DialectEntry>(DialectEntry{{std::string(name)}}));
}

const DialectEntry& EntryOf(const Storage& storage) {
  static const DialectEntry kPlain;
  const std::vector<std::shared_ptr<DialectEntry>>& entries = storage.table().dialects;
  if (storage.module == nullptr || storage.module->dialect().empty()) {
    return entries.size() == 1 ? *entries.front() : kPlain;
  }
  const auto found = std::ranges::find(entries, storage.module->dialect(), &Dialect::name);
  return found != entries.end() ? **found : kPlain;
}

}  // namespace

absl::Status Define(Registry& registry, std::string_view dialect, Definition definition) {
  const std::string_view name = definition.id->name;
  Registry::Table& table = registry.table();
  if (definition.ops.empty() == definition.reads) {
    return Invalid("the meaning ", name, " needs both operators and a reader, or neither");
  }
  const int kind = definition.kind.value_or(0);
  if (kind < 0 || kind >= kMostKinds) return Invalid(name, " cannot have the kind ", kind);
  for (const std::string& op : definition.ops) {
    const OpEntry& entry = *table.ops[table.Find(op)];
    if (entry.id < kFirstOperator) return Invalid(name, ": ", op, " is not registered");
    if (entry.Find(definition.id) != nullptr) {
      return absl::AlreadyExistsError(Cat(op, " has the meaning ", name, " already"));
    }
    for (const int position : definition.operands) {
      if (position < 0 || position >= std::min(entry.max_operands, kMostKinds) ||
          std::ranges::count(definition.operands, position) > 1) {
        return Invalid(name, " cannot take operand ", position, " of ", op);
      }
    }
  }
  for (const std::string& op : definition.ops) {
    const OpId id = table.Find(op);
    table.ops[id]->readings.push_back({definition.id, definition.meaning, definition.operands,
                                       definition.kind ? uint64_t{1} << kind : kAnyKind});
    table.ops_by_meaning[definition.id].push_back(id);
  }
  DialectEntry& entry = EntryNamed(registry, dialect);
  if (definition.builds) entry.builders.emplace_back(definition.id, std::move(definition.meaning));
  return absl::OkStatus();
}

const void* ReaderOf(Node node, const MeaningId* id) {
  const Storage* storage = Storage::Of(node);
  if (storage == nullptr) return nullptr;
  const Reading* reading = storage->op((*storage)[node.id()].op).Find(id);
  return reading == nullptr || storage->HasEffects(node.id()) ? nullptr : reading->meaning.get();
}

const void* NextBuilder(Edit& edit, const MeaningId* id, size_t& next) {
  if (!edit.status().ok()) return nullptr;
  const DialectEntry& dialect = EntryOf(edit.draft().storage);
  while (next < dialect.builders.size()) {
    const auto& [known, meaning] = dialect.builders[next++];
    if (known == id) return meaning.get();
  }
  edit.Abandon(Cat("the dialect has no way to write such a ", id->name));
  return nullptr;
}

OpPattern OpFor(const MeaningId* id, uint64_t kinds) {
  return OpPattern(std::make_shared<const Term>(
      Term{.kind = Term::Kind::kOp, .ops = {.meaning = id, .kinds = kinds}, .any_operands = true}));
}

}  // namespace internal

absl::Status Define(Registry& registry, Dialect dialect) {
  internal::DialectEntry& entry = internal::EntryNamed(registry, dialect.name);
  if (std::exchange(entry.is_defined, true)) {
    return absl::AlreadyExistsError(Cat("the dialect ", dialect.name, " is already defined"));
  }
  static_cast<Dialect&>(entry) = std::move(dialect);
  return absl::OkStatus();
}

const Dialect& DialectOf(const Graph& graph) { return internal::EntryOf(graph.storage()); }

std::vector<const Target*> AcceptingTargets(const Module& module) {
  std::vector<const Target*> targets;
  for (const Dialect* dialect : Dialects(module.registry())) {
    if (dialect->name != module.dialect()) continue;
    for (const auto get : dialect->targets) {
      if (get().Refusals(module, 1).empty()) targets.push_back(&get());
    }
  }
  return targets;
}

std::vector<const Dialect*> Dialects(const Registry& registry) {
  std::vector<const Dialect*> dialects;
  for (const auto& entry : registry.table().dialects) dialects.push_back(entry.get());
  return dialects;
}

}  // namespace graft
