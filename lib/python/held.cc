#include "lib/python/held.h"

#include "lib/ir/storage.h"

namespace graft::python {

Place::Place(HomePtr home, const Graph* graph)
    : home_(std::move(home)), has_graph_(graph != nullptr) {
  if (has_graph_) life_ = graph->storage().Identity();
}

void Place::CheckReadable() const {
  home_->CheckThread();
  if (is_gone()) Raise("the graph of this handle is gone");
}

Edit& HeldEdit::operator*() const {
  if (edit == nullptr) Raise("an edit lasts only as long as its callback");
  CheckReadable();
  return *edit;
}

Value ValueOf(const AnyValue& any) {
  // The result of a stale node is null, and would pass for an absent operand.
  const auto checked = [](const auto& held) -> Value {
    if (*held && !held->is_alive()) Raise("the handle is stale: its node has been erased");
    return *held;
  };
  return std::visit(checked, any);
}

Values ValuesOf(const Operands& operands) {
  Values values;
  for (const auto& operand : operands) values.push_back(operand ? ValueOf(*operand) : Value());
  return values;
}

HeldGraph GraphOf(const AnyGraph& any) {
  if (const auto* graph = std::get_if<HeldGraph>(&any)) return *graph;
  const auto& module = std::get<HeldModule>(any);
  if (module->num_graphs() == 0) Raise("the module has no graph");
  return HoldGraph(module.home, module->graph(0));
}

}  // namespace graft::python
