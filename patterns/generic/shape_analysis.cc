#include "generic/shape_analysis.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "graft/ir/analysis.h"
#include "graft/ir/limits.h"
#include "graft/ir/status.h"

namespace graft::patterns {
namespace {

using Facts = std::vector<eval::Fact>;

// Visits of nodes, beyond one for each. Loops are stepped through only within the first figure.
constexpr int64_t kStepsForLoops = 200'000;
constexpr int64_t kMaxSteps = 5'000'000;

// What holds of a value that is sometimes `a` and sometimes `b`.
eval::Fact Join(const eval::Fact& a, const eval::Fact& b) {
  if (a == b) return a;
  if (a.type.rank() != b.type.rank() || a.type.rank() < 0) {
    return {a.type.WithShape(Shape::Unranked())};
  }
  Dims dims = a.type.shape().dims();
  for (int i = 0; i < a.type.rank(); ++i) {
    if (dims[i] != b.type.shape()[i]) dims[i] = kDynamic;
  }
  return {a.type.WithShape(dims)};
}

Facts Join(Facts a, const Facts& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] = Join(a[i], b[i]);
  return a;
}

// The fact as it arrives at `value`, across the border of a graph.
eval::Fact Arriving(eval::Fact fact, Value value) {
  fact.type = value.type().WithShape(fact.type.shape());
  if (fact.value &&
      (fact.value->num_elements() > eval::kMaxFactElements || fact.value->type() != fact.type)) {
    fact.value.reset();
  }
  return fact;
}

std::optional<bool> TruthOf(const eval::Fact& fact) {
  const auto numbers = fact.value ? fact.value->ToDoubles() : std::nullopt;
  if (!numbers || numbers->size() != 1) return std::nullopt;
  return numbers->front() != 0;
}

}  // namespace

ShapeFacts::Table::Number ShapeFacts::Table::Add(Value value, eval::Fact fact) {
  auto number = static_cast<Number>(facts_.size());
  if (!fact.value && !fact.partial_value)
    number = by_type_.emplace(fact.type, number).first->second;
  if (number == facts_.size()) facts_.push_back(std::move(fact));
  Share(value, number);
  return number;
}

// A value that is newer than the table may have the id of one that was erased.
ShapeFacts::Table::Number ShapeFacts::Table::Find(Value value) const {
  const bool is_known = value.id() < entries_.size() && entries_[value.id()].first == value;
  return is_known ? entries_[value.id()].second : kUnknown;
}

ShapeFacts::Table ShapeFacts::Table::JoinedWith(const Table& other, const Graph& graph) const {
  Table joined(graph);
  for (const auto& [value, fact] : entries_) {
    if (value && !value.is_constant())
      joined.Add(value, Join(facts_[fact], other[other.Find(value)]));
  }
  return joined;
}

// NOLINTBEGIN(misc-no-recursion): it follows the nesting of graphs, to at most kMaxNesting.
class ShapeFacts::Prover {
 public:
  Prover(const Module& module, const ShapeAssumptions& assumptions)
      : module_(module), assumptions_(assumptions), steps_(-CountOperators(module)) {}

  absl::StatusOr<ShapeFacts> Run() {
    if (assumptions_.conditional) AddRoot(assumptions_.conditional.graph());
    for (int i = 0; i < module_.num_graphs() && !assumptions_.conditional; ++i) {
      if (module_.is_exported(module_.graph(i))) AddRoot(module_.graph(i));
    }
    while (!pending_roots_.empty()) {
      const Graph& graph = *pending_roots_.back();
      pending_roots_.pop_back();
      const bool is_exported = module_.is_exported(graph);
      Facts inputs;
      for (const Value input : graph.inputs()) {
        inputs.push_back(
            {input.type().WithShape(is_exported ? assumptions_.input(input) : input.shape())});
      }
      GRAFT_RETURN_IF_ERROR(Walk(graph, inputs).status());
    }
    return std::move(proved_);
  }

 private:
  struct Visit {
    Facts inputs;
    Facts outputs;
  };

  // All that a node's fact depends on. A graph stores equal types and attributes once.
  struct Question {
    const OpDef* op = nullptr;
    const Attrs* attrs = nullptr;
    const Type* stated = nullptr;
    absl::InlinedVector<Table::Number, 4> operands;

    void Reset(Node node) {
      op = &node.op();
      attrs = &node.attrs();
      stated = &node.type();
      operands.resize(0);
    }
    friend bool operator==(const Question&, const Question&) = default;
    template <typename H>
    friend H AbslHashValue(H state, const Question& question) {
      auto mixed = reinterpret_cast<uintptr_t>(question.op);
      for (const auto fact : question.operands) mixed = (mixed * 1'000'003) + fact;
      return H::combine(std::move(state), mixed, question.attrs, question.stated);
    }
  };

  // A root is a graph whose callers are not followed.
  void AddRoot(const Graph& graph) {
    if (roots_.insert(&graph).second) pending_roots_.push_back(&graph);
  }

  absl::StatusOr<Facts> Walk(const Graph& graph, const Facts& inputs) {
    Table known(graph);
    const auto fact_of = [&](Value value) {
      const Table::Number fact = known.Find(value);
      return fact != Table::kUnknown || !value ? fact : known.Add(value, eval::Fact::Of(value));
    };

    active_.push_back(&graph);
    for (int i = 0; i < graph.num_inputs(); ++i) known.Add(graph.input(i), inputs[i]);
    absl::flat_hash_map<Question, Table::Number> answers;
    Question question;
    Facts operands;
    for (const Node node : graph.operators()) {
      if (++steps_ > kMaxSteps) {
        return absl::ResourceExhaustedError(absl::StrCat(
            "following the calls between graphs passes the limit of ", kMaxSteps, " steps"));
      }
      question.Reset(node);
      for (int i = 0, count = node.num_operands(); i < count; ++i) {
        question.operands.push_back(fact_of(node.operand(i)));
      }
      const bool has_one_result = node.num_results() == 1;
      if (const auto answer = answers.find(question); has_one_result && answer != answers.end()) {
        known.Share(node, answer->second);
        continue;
      }
      operands.clear();
      for (const Table::Number fact : question.operands) operands.push_back(known[fact]);
      const int64_t fallbacks = fallbacks_;
      GRAFT_ASSIGN_OR_RETURN(Facts results, Step(node, operands));
      for (int i = 0; i < std::ssize(results); ++i)
        known.Add(node.result(i), std::move(results[i]));
      if (has_one_result && fallbacks == fallbacks_) answers.emplace(question, known.Find(node));
    }
    active_.pop_back();

    Facts outputs;
    for (const Output& output : graph.outputs()) outputs.push_back(known[fact_of(output.value)]);
    const auto earlier = proved_.tables_.find(&graph);
    if (earlier != proved_.tables_.end()) known = known.JoinedWith(earlier->second, graph);
    proved_.tables_.insert_or_assign(&graph, std::move(known));
    return outputs;
  }

  absl::StatusOr<Facts> Step(Node node, const Facts& operands) {
    GRAFT_ASSIGN_OR_RETURN(std::optional<Facts> followed, FollowGraphs(node, operands));
    if (followed) {
      for (int i = 0; i < node.num_results(); ++i)
        (*followed)[i] = Arriving((*followed)[i], node.result(i));
      return *std::move(followed);
    }
    for (const GraphRef callee : GraphsIn(node.attrs())) {
      const Graph* graph = module_.Find(callee);
      if (graph != nullptr) GRAFT_RETURN_IF_ERROR(Enter(*graph, node, operands));
    }
    if (node.num_results() == 0) return Facts();

    Facts results;
    if (node.has(Trait::kStorage)) {
      for (const Value result : node.results()) results.push_back({result.type()});
      return results;
    }
    absl::StatusOr<Facts> inferred = eval::InferFacts(node, operands);
    if (inferred.ok()) return inferred;
    ++fallbacks_;
    const absl::Status why = WithOperands(inferred.status(), node, operands);
    for (const Value result : node.results()) {
      GRAFT_ASSIGN_OR_RETURN(const Shape shape, assumptions_.fallback(result, why));
      results.push_back({result.type().WithShape(shape)});
    }
    return results;
  }

  // For a graph that `node` runs in a way that is not known here. Only what it captures is.
  absl::Status Enter(const Graph& graph, Node node, const Facts& operands) {
    const int64_t count = node.attrs()[kCapturesAttr].as_int();
    if (count < 1 || count > std::min(graph.num_inputs(), node.num_operands()) ||
        !CanFollow(graph)) {
      return AddRoot(graph), absl::OkStatus();
    }
    Facts inputs;
    for (const Value input : graph.inputs()) inputs.push_back({input.type()});
    std::copy(operands.end() - count, operands.end(), inputs.end() - count);
    return Call(graph, inputs).status();
  }

  bool CanFollow(const Graph& graph) const {
    return active_.size() < kMaxNesting && std::ranges::find(active_, &graph) == active_.end();
  }

  static absl::Status WithOperands(const absl::Status& error, Node node, const Facts& operands) {
    if (absl::IsUnimplemented(error)) return error;
    std::string shapes;
    for (int i = 0; i < node.num_operands(); ++i) {
      if (!node.operand(i)) continue;
      absl::StrAppend(&shapes, shapes.empty() ? "" : ", ", ToString(operands[i].type.shape()));
    }
    return {error.code(), absl::StrCat(error.message(), "; its operands have the shapes ", shapes)};
  }

  // The callee that `key` names, if it can be followed with this many values in and out.
  const Graph* Callee(Node node, std::string_view key, int inputs, int outputs) const {
    const Graph* graph = module_.Find(node.attr(key).as_graph());
    const bool can_follow = graph != nullptr && graph->num_inputs() == inputs &&
                            graph->num_outputs() == outputs && CanFollow(*graph);
    return can_follow ? graph : nullptr;
  }

  // Nothing if the node runs no graphs, or runs them in a way that is not known here.
  absl::StatusOr<std::optional<Facts>> FollowGraphs(Node node, const Facts& operands) {
    const std::vector<std::string>& keys = node.op().graph_attrs;
    const int in = node.num_operands();
    const int out = node.num_results();
    if (node.has(Trait::kCall) && keys.size() == 1) {
      if (const Graph* callee = Callee(node, keys[0], in, out)) return Call(*callee, operands);
    } else if (node.has(Trait::kConditional) && keys.size() == 2) {
      const Graph* yes = Callee(node, keys[0], in - 1, out);
      const Graph* no = Callee(node, keys[1], in - 1, out);
      if (yes != nullptr && no != nullptr) {
        const bool is_assumed = node == assumptions_.conditional;
        return Branch(*yes, *no, is_assumed ? assumptions_.first : TruthOf(operands[0]), operands);
      }
    } else if (node.has(Trait::kLoop) && keys.size() == 2 && in == out) {
      const Graph* condition = Callee(node, keys[0], in, 1);
      const Graph* body = Callee(node, keys[1], in, out);
      if (condition != nullptr && body != nullptr) return Loop(*condition, *body, operands);
    }
    return std::nullopt;
  }

  absl::StatusOr<Facts> Call(const Graph& callee, Facts inputs) {
    for (int i = 0; i < callee.num_inputs(); ++i) inputs[i] = Arriving(inputs[i], callee.input(i));
    if (const auto last = last_visit_.find(&callee);
        last != last_visit_.end() && last->second.inputs == inputs) {
      return last->second.outputs;
    }
    GRAFT_ASSIGN_OR_RETURN(Facts outputs, Walk(callee, inputs));
    last_visit_[&callee] = {std::move(inputs), outputs};
    return outputs;
  }

  absl::StatusOr<Facts> Branch(const Graph& yes, const Graph& no, std::optional<bool> taken,
                               const Facts& operands) {
    const Facts inputs(operands.begin() + 1, operands.end());
    if (taken) {
      // The other branch needs its shapes too, but may be written for other sizes.
      const size_t depth = active_.size();
      Call(*taken ? no : yes, inputs).IgnoreError();
      active_.resize(depth);
      return Call(*taken ? yes : no, inputs);
    }
    GRAFT_ASSIGN_OR_RETURN(Facts if_true, Call(yes, inputs));
    GRAFT_ASSIGN_OR_RETURN(const Facts if_false, Call(no, inputs));
    return Join(std::move(if_true), if_false);
  }

  absl::StatusOr<Facts> Loop(const Graph& condition, const Graph& body, Facts state) {
    for (bool is_first = true; steps_ < kStepsForLoops; is_first = false, ++steps_) {
      GRAFT_ASSIGN_OR_RETURN(const Facts test, Call(condition, state));
      const std::optional<bool> goes_on = TruthOf(test[0]);
      // Even a body that never runs needs its shapes.
      if (!goes_on || (is_first && !*goes_on)) break;
      if (!*goes_on) return state;
      GRAFT_ASSIGN_OR_RETURN(state, Call(body, state));
    }
    // Each round forgets something, so this ends.
    while (true) {
      GRAFT_RETURN_IF_ERROR(Call(condition, state).status());
      GRAFT_ASSIGN_OR_RETURN(const Facts next, Call(body, state));
      Facts joined = Join(state, next);
      if (joined == state) return state;
      state = std::move(joined);
    }
  }

  const Module& module_;
  const ShapeAssumptions& assumptions_;
  int64_t steps_;
  int64_t fallbacks_ = 0;
  ShapeFacts proved_;
  absl::flat_hash_set<const Graph*> roots_;
  std::vector<const Graph*> pending_roots_;
  std::vector<const Graph*> active_;
  absl::flat_hash_map<const Graph*, Visit> last_visit_;
};
// NOLINTEND(misc-no-recursion)

absl::StatusOr<ShapeFacts> ShapeFacts::Prove(const Module& module,
                                             const ShapeAssumptions& assumptions) {
  return Prover(module, assumptions).Run();
}

const eval::Fact* ShapeFacts::Find(Value value) const {
  const auto table = tables_.find(&value.graph());
  if (table == tables_.end() || value.is_constant()) return nullptr;
  const Table::Number fact = table->second.Find(value);
  return fact == Table::kUnknown ? nullptr : &table->second[fact];
}

Shape ShapeFacts::ShapeOf(Value value) const {
  if (value.is_constant()) return value.shape();
  const eval::Fact* fact = Find(value);
  return fact == nullptr ? Shape::Unranked() : fact->type.shape();
}

}  // namespace graft::patterns
