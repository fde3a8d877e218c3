#include "graft/rewrite/surgery.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "graft/ir/status.h"
#include "graft/rewrite/edit.h"
#include "graft/rewrite/meaning.h"
#include "lib/ir/names.h"
#include "lib/rewrite/copy.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

using Names = std::vector<std::string>;

bool IsState(Value value) {
  return value.dtype() == DType::kResource || value.node().has(Trait::kMutableResult);
}

// Two handles with equal attributes name one resource.
std::string StateKey(Value state) {
  const Node source = state.node();
  const bool is_handle =
      source.is_operator() && source.num_operands() == 0 && !source.has(Trait::kMutableResult);
  return is_handle ? source.op().name + ToString(source.attrs()) : Cat(state.id());
}

class Surgeon {
 public:
  explicit Surgeon(Graph& graph) : graph_(graph), is_needed_(graph.id_limit()) {}

  absl::Status Plan(const internal::NameIndex& index, const Names& inputs, const Names& outputs) {
    GRAFT_ASSIGN_OR_RETURN(inputs_, Look(index, inputs));
    GRAFT_ASSIGN_OR_RETURN(outputs_, Look(index, outputs));
    for (const Output& input : inputs_) cuts_[input.value] = {};
    if (cuts_.size() != inputs_.size()) return Invalid("an input is named twice");
    absl::flat_hash_map<std::string, Attrs> annotations;
    for (const Output& old : graph_.outputs()) annotations[old.name] = old.annotations;
    for (Output& output : outputs_) output.annotations = annotations[output.name];
    if (outputs.empty()) outputs_ = graph_.outputs();
    FindNeeded();

    Names missing;
    for (const Value input : graph_.inputs()) {
      if (!is_needed_[input.id()]) continue;
      if (inputs.empty()) inputs_.push_back({input, std::string(input.name())});
      missing.push_back(input.name().empty() ? Label(input) : ToString(Attr(input.name())));
    }
    if (inputs.empty() || missing.empty()) return absl::OkStatus();
    return Invalid("the cut is incomplete: the outputs also need ", absl::StrJoin(missing, ", "),
                   leak_.empty() ? "" : ", which passes the cut as " + ToString(Attr(leak_)));
  }

  Outcome Stage(Edit& edit) {
    for (const Output& input : inputs_) {
      const Value value = cuts_[input.value] = edit.AddInput(input.value.type(), input.name);
      Attrs annotations = input.value.annotations();
      annotations.Erase(kSharedBuffer);
      edit.SetAnnotations(value, annotations);
      edit.Replace(input.value, value);
    }
    for (int i = 0; i < graph_.num_outputs(); ++i) edit.RemoveOutput(i);
    for (Output output : outputs_) {
      if (cuts_.contains(output.value)) output.value = cuts_[output.value];
      edit.AddOutput(output);
    }
    for (const Node node : graph_.operators()) {
      if (!is_needed_[node.id()]) edit.Erase(node);
    }
    for (const Value input : graph_.inputs()) edit.RemoveInput(input);
    return Accept(Exactness::kInterface);
  }

 private:
  static absl::StatusOr<std::vector<Output>> Look(const internal::NameIndex& index,
                                                  const Names& names) {
    std::vector<Output> found;
    for (const std::string& name : names) {
      GRAFT_ASSIGN_OR_RETURN(const Value value, index.Find(name));
      if (IsState(value)) return Invalid(ToString(Attr(name)), " is state, and cannot be cut at");
      found.push_back({value, name});
    }
    return found;
  }

  void Need(Node node) {
    if (!node || is_needed_[node.id()]) return;
    is_needed_[node.id()] = true;
    pending_.push_back(node);
  }
  void Need(Value value) {
    if (!cuts_.contains(value)) Need(value.node());
  }

  void FindNeeded() {
    absl::flat_hash_map<std::string, std::vector<Node>> writers;
    for (const Node node : graph_.operators()) {
      if (!node.has_effects() || std::ranges::any_of(node.results(), &Value::has_uses)) continue;
      if (node.num_operands() + node.num_results() == 0) Need(node);
      for (const Value operand : node.operands()) {
        if (IsState(operand)) writers[StateKey(operand)].push_back(node);
      }
    }
    for (const Output& output : outputs_) Need(output.value);
    while (!pending_.empty()) {
      const Node node = pending_.back();
      pending_.pop_back();
      for (const Value operand : node.operands()) {
        Need(operand);
        if (!IsState(operand)) continue;
        for (const Node writer : std::exchange(writers[StateKey(operand)], {})) Need(writer);
      }
    }
    FindLeak();
  }

  // The first value that passes by the cut, to an operator behind it.
  void FindLeak() {
    enum Source : uint8_t { kCut = 1, kOldInput = 2 };
    std::vector<uint8_t> sources(graph_.id_limit());
    for (const Value input : graph_.inputs()) sources[input.id()] = kOldInput;
    const auto sources_of = [&](Value value) -> uint8_t {
      return cuts_.contains(value) ? uint8_t{kCut} : sources[value.node().id()];
    };
    const auto note = [&](Value value) {
      if (leak_.empty() && sources_of(value) == kOldInput) leak_ = value.name();
    };
    for (const Node node : graph_.operators()) {
      for (const Value operand : node.operands()) sources[node.id()] |= sources_of(operand);
      if (is_needed_[node.id()] && (sources[node.id()] & kCut) != 0)
        std::ranges::for_each(node.operands(), note);
    }
    for (const Output& output : outputs_) note(output.value);
  }

  Graph& graph_;
  std::vector<Output> inputs_;
  std::vector<Output> outputs_;
  // The input that takes the place of each value, once it is staged.
  absl::flat_hash_map<Value, Value> cuts_;
  std::vector<bool> is_needed_;
  std::vector<Node> pending_;
  std::string leak_;
};

// The first of the exported graphs with the most of these names.
Graph& GraphWith(Module& module, const Names& inputs, const Names& outputs) {
  std::pair<int64_t, int> best = {-1, 0};
  for (int i = 0; i < module.num_graphs(); ++i) {
    if (!module.is_exported(module.graph(i))) continue;
    const internal::NameIndex index(module.graph(i));
    const auto has = [&](const std::string& name) { return index.Has(name); };
    const int64_t count = std::ranges::count_if(inputs, has) + std::ranges::count_if(outputs, has);
    if (count > best.first) best = {count, i};
  }
  return module.graph(best.second);
}

bool IsCalled(const Module& module, GraphRef ref) {
  for (int i = 0; i < module.num_graphs(); ++i) {
    for (const Node node : module.graph(i).operators()) {
      if (std::ranges::count(GraphsIn(node.attrs()), ref) > 0) return true;
    }
  }
  return false;
}

}  // namespace

absl::Status Extract(Module& module, const Names& inputs, const Names& outputs) {
  if (module.num_graphs() == 0) return Invalid("the module has no graph");
  Graph& graph = GraphWith(module, inputs, outputs);
  if (IsCalled(module, module.RefOf(graph))) {
    return Invalid("the graph ", ToString(Attr(graph.name())),
                   " has callers, which fix its inputs and outputs");
  }
  Surgeon surgeon(graph);
  GRAFT_RETURN_IF_ERROR(surgeon.Plan(internal::NameIndex(graph), inputs, outputs));
  internal::Orphans orphans(module);
  GRAFT_RETURN_IF_ERROR(ApplyEdit(graph, [&](Edit& edit) { return surgeon.Stage(edit); }));
  if (const auto& restate = DialectOf(graph).restate_interface) {
    GRAFT_RETURN_IF_ERROR(restate(module, graph));
  }
  orphans.Remove();
  return absl::OkStatus();
}

}  // namespace graft
