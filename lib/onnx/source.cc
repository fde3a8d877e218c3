#include "lib/onnx/source.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "lib/onnx/opsets.h"
#include "lib/onnx/wire.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

std::string_view PlainDomain(std::string_view domain) {
  return domain == kStandardDomain ? "" : domain;
}

// A list that has each name once.
struct NameList {
  void Add(std::string_view name) {
    if (seen.insert(name).second) names.push_back(name);
  }

  Names names;
  absl::flat_hash_set<std::string_view, StringHash> seen;
};

// Puts each node after those that it needs, and otherwise keeps their order.
class Sorter {
 public:
  explicit Sorter(GraphSource& graph) : graph_(graph), states_(graph.nodes.size()) {}

  absl::Status Run() {
    GRAFT_RETURN_IF_ERROR(FindProducers());
    for (int i = 0; i < std::ssize(graph_.nodes); ++i) GRAFT_RETURN_IF_ERROR(Visit(i));
    for (const Named& output : graph_.outputs) ProducerOf(output.name);
    if (!std::ranges::is_sorted(order_)) {
      std::vector<NodeSource> sorted;
      sorted.reserve(order_.size());
      for (const int index : order_) sorted.push_back(std::move(graph_.nodes[index]));
      graph_.nodes = std::move(sorted);
    }
    graph_.captures = std::move(captures_.names);
    return absl::OkStatus();
  }

 private:
  enum class State : uint8_t { kNew, kOpen, kDone };
  static constexpr int kNoNode = -1;

  absl::Status FindProducers() {
    producers_.reserve(graph_.nodes.size() + graph_.initializers.size());
    for (const auto* list : {&graph_.inputs, &graph_.initializers, &graph_.sparse}) {
      for (const Named& each : *list) producers_.emplace(each.name, kNoNode);
    }
    for (int i = 0; i < std::ssize(graph_.nodes); ++i) {
      for (const std::string_view name : graph_.nodes[i].outputs) {
        if (!name.empty() && !producers_.emplace(name, i).second)
          return Invalid("two values are named ", Quoted(name));
      }
    }
    return absl::OkStatus();
  }

  int ProducerOf(std::string_view name) {
    if (name.empty()) return kNoNode;
    if (const auto found = producers_.find(name); found != producers_.end()) return found->second;
    captures_.Add(name);
    return kNoNode;
  }

  absl::Status Visit(int start) {
    for (pending_ = {start}; !pending_.empty();) {
      const int index = pending_.back();
      if (states_[index] != State::kNew) {
        if (std::exchange(states_[index], State::kDone) == State::kOpen) order_.push_back(index);
        pending_.pop_back();
        continue;
      }
      states_[index] = State::kOpen;
      for (const Names* names : {&graph_.nodes[index].inputs, &graph_.nodes[index].captures}) {
        for (const std::string_view name : *names) {
          const int producer = ProducerOf(name);
          if (producer == kNoNode || states_[producer] == State::kDone) continue;
          if (states_[producer] == State::kOpen)
            return Invalid("the value ", Quoted(name), " is computed from itself");
          pending_.push_back(producer);
        }
      }
    }
    return absl::OkStatus();
  }

  GraphSource& graph_;
  absl::flat_hash_map<std::string_view, int, StringHash> producers_;
  std::vector<State> states_;
  std::vector<int> pending_;
  std::vector<int> order_;
  NameList captures_;
};

// NOLINTBEGIN(misc-no-recursion): to at most kMaxNesting.
absl::StatusOr<GraphSource> ParseGraphAt(std::string_view message, int depth);

absl::StatusOr<AttributeSource> ParseAttribute(std::string_view message, int depth) {
  AttributeSource attribute;
  attribute.message = message;
  Fields fields(message);
  while (fields.Next()) {
    if (fields.tag() == tag::attribute::kName) attribute.name = fields.bytes();
    if (fields.tag() == tag::attribute::kReference) attribute.reference = fields.bytes();
    if (fields.tag() == tag::attribute::kGraph || fields.tag() == tag::attribute::kGraphs) {
      GRAFT_ASSIGN_OR_RETURN(attribute.graphs.emplace_back(),
                             ParseGraphAt(fields.bytes(), depth + 1));
    }
  }
  GRAFT_RETURN_IF_ERROR(fields.status());
  if (attribute.name.empty()) return Invalid("an attribute has no name");
  return attribute;
}

absl::Status ParseNode(std::string_view message, int depth, NodeSource& node) {
  Fields fields(message);
  while (fields.Next()) {
    switch (fields.tag()) {
      case tag::node::kInput:
        node.inputs.push_back(fields.bytes());
        break;
      case tag::node::kOutput:
        node.outputs.push_back(fields.bytes());
        break;
      case tag::node::kName:
        node.name = fields.bytes();
        break;
      case tag::node::kType:
        node.type = fields.bytes();
        break;
      case tag::node::kDomain:
        node.domain = PlainDomain(fields.bytes());
        break;
      case tag::node::kOverload:
        node.overload = fields.bytes();
        break;
      case tag::node::kAttribute: {
        GRAFT_ASSIGN_OR_RETURN(node.attributes.emplace_back(),
                               ParseAttribute(fields.bytes(), depth));
        break;
      }
      default:
        node.rest += fields.whole();
    }
  }
  GRAFT_RETURN_IF_ERROR(fields.status());
  NameList captures;
  for (const AttributeSource& attribute : node.attributes) {
    for (const GraphSource& graph : attribute.graphs) {
      for (const std::string_view name : graph.captures) captures.Add(name);
    }
  }
  node.captures = std::move(captures.names);
  return node.type.empty() ? Invalid("a node has no operator") : absl::OkStatus();
}

absl::StatusOr<GraphSource> ParseGraphAt(std::string_view message, int depth) {
  if (depth >= kMaxNesting) return Invalid("graphs are nested more than ", kMaxNesting, " deep");
  GraphSource graph;
  Fields fields(message);
  const auto add = [&](std::vector<Named>& list, Tag name) {
    list.push_back({FindBytes(fields.bytes(), name), fields.bytes()});
  };
  while (fields.Next()) {
    switch (fields.tag()) {
      case tag::graph::kNode:
        GRAFT_RETURN_IF_ERROR(ParseNode(fields.bytes(), depth, graph.nodes.emplace_back()));
        break;
      case tag::graph::kName:
        graph.name = fields.bytes();
        break;
      case tag::graph::kInitializer:
        add(graph.initializers, tag::tensor::kName);
        break;
      case tag::graph::kSparse:
        graph.sparse.push_back(
            {FindBytes(FindBytes(fields.bytes(), tag::sparse::kValues), tag::tensor::kName),
             fields.bytes()});
        break;
      case tag::graph::kInput:
        add(graph.inputs, tag::info::kName);
        break;
      case tag::graph::kOutput:
        add(graph.outputs, tag::info::kName);
        break;
      case tag::graph::kInfo:
        add(graph.infos, tag::info::kName);
        break;
      default:
        graph.rest += fields.whole();
    }
  }
  GRAFT_RETURN_IF_ERROR(fields.status());
  GRAFT_RETURN_IF_ERROR(Sorter(graph).Run());
  return graph;
}
// NOLINTEND(misc-no-recursion)

}  // namespace

absl::StatusOr<GraphSource> ParseGraph(std::string_view message) {
  return ParseGraphAt(message, 0);
}

absl::StatusOr<FunctionSource> ParseFunction(std::string_view message) {
  FunctionSource function;
  GraphSource& body = function.body;
  Fields fields(message);
  while (fields.Next()) {
    if (fields.tag() == tag::function::kName) body.name = fields.bytes();
    if (fields.tag() == tag::function::kInput) body.inputs.push_back({fields.bytes()});
    if (fields.tag() == tag::function::kOutput) body.outputs.push_back({fields.bytes()});
    if (fields.tag() == tag::function::kNode) {
      GRAFT_RETURN_IF_ERROR(ParseNode(fields.bytes(), 0, body.nodes.emplace_back()));
    } else if (fields.tag() == tag::function::kImport) {
      GRAFT_ASSIGN_OR_RETURN(function.imports.emplace_back(), ParseImport(fields.bytes()));
    } else if (fields.tag() == tag::function::kDefault) {
      GRAFT_ASSIGN_OR_RETURN(function.defaults.emplace_back(), ParseAttribute(fields.bytes(), 0));
    }
  }
  GRAFT_RETURN_IF_ERROR(fields.status());
  GRAFT_RETURN_IF_ERROR(Sorter(body).Run());
  return function;
}

absl::StatusOr<Import> ParseImport(std::string_view message) {
  Import result;
  Fields fields(message);
  while (fields.Next()) {
    if (fields.tag() == tag::opset::kDomain) result.domain = PlainDomain(fields.bytes());
    if (fields.tag() == tag::opset::kVersion) result.version = fields.number();
  }
  GRAFT_RETURN_IF_ERROR(fields.status());
  return result;
}

std::string Describe(const NodeSource& node) {
  const bool by_output = node.name.empty() && !node.outputs.empty();
  return Cat("the ", Quoted(node.type), " node ", by_output ? "that gives " : "",
             Quoted(by_output ? node.outputs[0] : node.name));
}

}  // namespace graft::onnx
