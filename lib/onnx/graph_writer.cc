#include "lib/onnx/graph_writer.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graft/ir/status.h"
#include "lib/onnx/attributes.h"
#include "lib/onnx/functions.h"
#include "lib/onnx/homes.h"
#include "lib/onnx/keys.h"
#include "lib/onnx/opsets.h"
#include "lib/onnx/types.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

// Before this, a Constant node can hold only floats.
constexpr int64_t kOpsetOfAnyConstant = 9;

struct Operator {
  std::string domain;
  std::string type;
  std::string_view overload = {};
};

absl::StatusOr<Operator> OperatorOf(Node node, int64_t opset) {
  std::string_view name = node.op().name;
  if (!name.starts_with(kPrefix)) return Invalid("ONNX has no such operator");
  name.remove_prefix(kPrefix.size());
  std::string_view type = node.attr(key::kOpType).as_string();
  if (type.empty() || !name.ends_with(type)) type = name.substr(name.rfind('.') + 1);
  const std::string_view domain =
      name.substr(0, std::max<size_t>(name.size() - type.size(), 1) - 1);
  if (domain.empty() && IsStandard(type) && VersionOf(type, opset) == 0)
    return Invalid("opset ", opset, " lacks it");
  return Operator{std::string(domain == kStandardDomain ? "" : domain), std::string(type),
                  node.attr(key::kOverload).as_string()};
}

// NOLINTBEGIN(misc-no-recursion): as deep as the sites.
class GraphWriter {
 public:
  enum class Role : uint8_t { kMain, kInner, kFunction };

  GraphWriter(Writing& writing, const Homes& homes, const Site& site, Role role,
              const GraphWriter* outer = nullptr)
      : writing_(writing),
        homes_(homes),
        site_(site),
        graph_(*site.graph),
        role_(role),
        outer_(outer),
        scope_(outer != nullptr ? &outer->scope_ : nullptr),
        names_(graph_.id_limit()) {}

  // `captured` names the last inputs.
  absl::StatusOr<Message> Write(std::span<const std::string_view> captured) {
    std::vector<Value> inputs = graph_.inputs();
    if (captured.size() > inputs.size())
      return Invalid("a graph has fewer inputs than it captures");
    for (const std::string_view name : std::views::reverse(captured)) {
      names_[inputs.back().id()] = name;
      inputs.pop_back();
    }
    std::vector<Output> outputs = graph_.outputs();
    GRAFT_RETURN_IF_ERROR(ChooseNames(inputs, outputs));

    for (const Value constant : site_.constants) GRAFT_RETURN_IF_ERROR(WriteConstant(constant));
    for (const Node node : graph_.operators()) {
      const absl::Status status = node.is(kSparse) ? WriteSparse(node) : WriteNode(node);
      if (!status.ok()) return Within(status, node.op().name, " ", Label(node));
    }
    for (const auto& [value, name] : copies_) {
      Message copy;
      copy.Add(tag::node::kInput, NameOf(value)).Add(tag::node::kOutput, name);
      AddNode(copy.Add(tag::node::kType, "Identity"), "");
    }
    if (role_ == Role::kFunction) {
      for (const Value input : inputs) nodes_.Add(tag::function::kInput, NameOf(input));
      for (const Output& output : outputs) nodes_.Add(tag::function::kOutput, output.name);
      return std::move(nodes_);
    }
    return Finish(inputs, outputs);
  }

 private:
  absl::StatusOr<Message> Finish(const std::vector<Value>& inputs,
                                 const std::vector<Output>& outputs) {
    Message& graph = nodes_.Add(tag::graph::kName, graph_.name().empty() ? "graph" : graph_.name());
    GRAFT_ASSIGN_OR_RETURN(const Message listed, WriteInputs(inputs));
    graph.Append(weights_).Append(listed);
    for (const auto& [value, name, annotations] : outputs) {
      GRAFT_RETURN_IF_ERROR(CheckInterface(value, name, annotations));
      // Nothing infers the type of an output that is an initializer.
      const bool needs_type =
          value.is_constant() && !IsNode(value) && annotations.Find(key::kDims) == nullptr;
      graph.Add(tag::graph::kOutput,
                WriteValueInfo(name, value.type(), annotations, writing_.is_resized || needs_type));
    }
    return std::move(graph.Append(infos_).Append(graph_.attrs()[key::kFields].as_string()));
  }

  absl::Status CheckInterface(Value value, std::string_view name, const Attrs& annotations) const {
    GRAFT_RETURN_IF_ERROR(CheckWritable(value.type()));
    const bool is_known = CodeOf(value.type()) != 0 || CodeOf(ItemOf(value.type())) != 0;
    if (role_ != Role::kMain || is_known || IsStated(annotations)) return absl::OkStatus();
    return Invalid("an input or output needs a type that ONNX has, and that of ", Quoted(name),
                   " is ", ToString(value.type()));
  }

  absl::StatusOr<Message> WriteInputs(const std::vector<Value>& inputs) {
    std::vector<Value> all = inputs;
    std::ranges::stable_sort(listed_, {}, [](Value weight) {
      const Attr& position = weight.annotations()[key::kListedAt];
      return position.is_none() ? std::numeric_limits<int64_t>::max() : position.as_int();
    });
    for (const Value weight : listed_) {
      const Attr& position = weight.annotations()[key::kListedAt];
      const int64_t last = std::ssize(all);
      all.insert(all.begin() +
                     (position.is_none() ? last : std::clamp<int64_t>(position.as_int(), 0, last)),
                 weight);
    }
    Message message;
    for (const Value input : all) {
      const Attrs& annotations = input.annotations();
      GRAFT_RETURN_IF_ERROR(CheckInterface(input, NameOf(input), annotations));
      const bool is_stale = role_ == Role::kMain ? input.shape().has_rank() &&
                                                       input.shape() != StatedShape(annotations)
                                                 : writing_.is_resized;
      message.Add(tag::graph::kInput,
                  WriteValueInfo(NameOf(input), input.type(), annotations, is_stale));
      if (!input.is_input() || annotations.Find(kDefaultValue) == nullptr) continue;
      GRAFT_ASSIGN_OR_RETURN(const Message tensor,
                             writing_.tensors.Write(annotations[kDefaultValue].as_tensor(),
                                                    NameOf(input), annotations));
      weights_.Add(tag::graph::kInitializer, tensor);
    }
    return message;
  }

  // The interface goes first, then all that can keep their names, and then the rest.
  absl::Status ChooseNames(const std::vector<Value>& inputs, std::vector<Output>& outputs) {
    std::vector<Value> unnamed;
    const auto keep = [&](Value value) {
      if (!Slot(value).empty()) return;
      if (scope_.Take(value.name())) Slot(value) = value.name();
      if (Slot(value).empty()) unnamed.push_back(value);
    };
    absl::flat_hash_map<std::string, Value> given;
    for (const Value input : inputs) {
      keep(input);
      if (!Slot(input).empty()) given[Slot(input)] = input;
      if (role_ == Role::kMain && Slot(input).empty() && !input.name().empty())
        return Invalid("two inputs are named ", Quoted(input.name()));
    }
    for (Output& output : outputs) {
      // An input may be an output as it is, unless it comes from outside.
      const auto earlier = given.find(output.name);
      if (role_ == Role::kFunction || earlier == given.end() || earlier->second != output.value)
        GRAFT_RETURN_IF_ERROR(NameOutput(output));
      given[output.name] = output.value;
    }
    std::ranges::for_each(site_.constants, keep);
    for (const Node node : graph_.operators()) {
      for (const Value result : node.results()) {
        if (result.has_uses() || !result.annotations()[key::kOmitted].as_bool()) keep(result);
      }
    }
    for (const Value value : unnamed) Slot(value) = scope_.TakeLike(value.name());
    return absl::OkStatus();
  }

  absl::Status NameOutput(Output& output) {
    if (!scope_.Take(output.name)) {
      if (role_ == Role::kMain && !output.name.empty())
        return Invalid("the output ", Quoted(output.name),
                       " has the name of an input or of another output");
      output.name = scope_.TakeLike(output.name);
    }
    if (output.value.is_input() || !Slot(output.value).empty()) {
      copies_.emplace_back(output.value, output.name);
    } else {
      Slot(output.value) = output.name;
    }
    return absl::OkStatus();
  }

  // For a value of this graph, or a constant that is written here.
  std::string& Slot(Value value) {
    return value.is_constant() ? constant_names_[value] : names_[value.id()];
  }

  std::string_view NameOf(Value value) const {
    if (!value.is_constant()) return value ? std::string_view(names_[value.id()]) : "";
    if (const auto other = homes_.stand_ins.find({&site_, value}); other != homes_.stand_ins.end())
      value = other->second;
    for (const GraphWriter* writer = this; writer != nullptr; writer = writer->outer_) {
      const auto found = writer->constant_names_.find(value);
      if (found != writer->constant_names_.end()) return found->second;
    }
    return "";
  }

  absl::Status WriteConstant(Value constant) {
    const Attrs& annotations = constant.annotations();
    const bool is_node = IsNode(constant);
    GRAFT_ASSIGN_OR_RETURN(
        const Message tensor,
        writing_.tensors.Write(constant.constant() ? *constant.constant() : Tensor(),
                               is_node ? "" : NameOf(constant), annotations));
    if (is_node) {
      AddConstantNode(constant, TensorAttribute("value", tensor, /*is_sparse=*/false));
    } else {
      weights_.Add(tag::graph::kInitializer, tensor);
    }
    if (!is_node && writing_.lists_weights) {
      listed_.push_back(constant);
    } else {
      AddInfo(constant);
    }
    return absl::OkStatus();
  }

  bool IsNode(Value constant) const {
    const bool can_be = OpsetOf(graph_) >= kOpsetOfAnyConstant || IsFloat(constant.dtype());
    const bool must_be =
        role_ == Role::kFunction || (role_ == Role::kInner && writing_.lists_weights);
    return must_be ||
           (constant.annotations()[key::kIsNode].as_bool() && (can_be || role_ == Role::kInner));
  }

  void AddConstantNode(Value constant, const Message& attribute) {
    Message node;
    node.Add(tag::node::kOutput, NameOf(constant));
    if (constant.annotations()[key::kIsNode].as_bool()) AddName(constant.node(), node);
    node.Add(tag::node::kType, "Constant").Add(tag::node::kAttribute, attribute);
    AddNode(node.Append(constant.annotations()[key::kFields].as_string()), "");
  }

  absl::Status WriteSparse(Node node) {
    const Value values = node.operand(0), indices = node.operand(1);
    if (!values.constant() || !indices.constant()) return Invalid("its parts are not constants");
    const bool is_node = IsNode(node);
    GRAFT_ASSIGN_OR_RETURN(const Message first,
                           writing_.tensors.Write(*values.constant(), is_node ? "" : NameOf(node),
                                                  values.annotations()));
    GRAFT_ASSIGN_OR_RETURN(const Message second,
                           writing_.tensors.Write(*indices.constant(), "", indices.annotations()));
    Message sparse;
    sparse.Add(tag::sparse::kValues, first).Add(tag::sparse::kIndices, second);
    for (const int64_t size : node.attr("dims").as_ints()) sparse.Add(tag::sparse::kDims, size);
    if (is_node) {
      AddConstantNode(node, TensorAttribute("sparse_value", sparse, /*is_sparse=*/true));
    } else {
      weights_.Add(tag::graph::kSparse, sparse);
    }
    return absl::OkStatus();
  }

  absl::Status WriteNode(Node node) {
    std::vector<std::string_view> operands;
    for (const Value operand : node.operands()) operands.push_back(NameOf(operand));
    const int64_t count =
        std::clamp<int64_t>(node.attr(kCapturesAttr).as_int(), 0, node.num_operands());
    const std::vector<std::string_view> captured(operands.end() - count, operands.end());
    operands.resize(operands.size() - count);

    bool has_attributes = true;
    GRAFT_ASSIGN_OR_RETURN(const Operator op, node.is(kCall)
                                                  ? CalleeOf(node, operands, has_attributes)
                                                  : OperatorOf(node, OpsetOf(graph_)));
    Message message;
    for (const std::string_view name : operands) message.Add(tag::node::kInput, name);
    for (const Value result : node.results()) {
      GRAFT_RETURN_IF_ERROR(CheckWritable(result.type()));
      message.Add(tag::node::kOutput, NameOf(result));
    }
    AddName(node, message);
    message.Add(tag::node::kType, op.type);
    const auto write_graph = [&](GraphRef ref) -> absl::StatusOr<Message> {
      const auto inner = site_.inner.find({node.id(), ref.index});
      if (inner == site_.inner.end()) return Invalid("a function cannot be given a graph");
      return GraphWriter(writing_, homes_, *inner->second, Role::kInner, this).Write(captured);
    };
    if (has_attributes)
      GRAFT_RETURN_IF_ERROR(WriteAttributes(node, writing_.tensors, write_graph, message));
    if (!op.domain.empty()) message.Add(tag::node::kDomain, op.domain);
    if (!op.overload.empty()) message.Add(tag::node::kOverload, op.overload);
    message.Append(node.result().annotations()[key::kFields].as_string());
    AddNode(message.Append(node.attr(key::kNodeFields).as_string()), op.domain);
    for (const Value result : node.results()) AddInfo(result);
    return absl::OkStatus();
  }

  // The file's own function if it still does what the callee does, or else a new one.
  absl::StatusOr<Operator> CalleeOf(Node call, std::vector<std::string_view>& operands,
                                    bool& is_original) {
    const Graph* body = writing_.module.Find(call.attr(key::kCallee).as_graph());
    if (body == nullptr) return Invalid("it has no callee");
    const Attr& domain = body->attrs()[key::kFunctionDomain];
    is_original = writing_.module.attrs().Find(key::kFunctions) != nullptr && IsAsRead(call, *body);
    if (is_original) {
      for (const int64_t position : call.attr(key::kAbsent).as_ints())
        operands.emplace(operands.begin() + std::clamp<int64_t>(position, 0, std::ssize(operands)));
      return Operator{std::string(domain.as_string()),
                      std::string(call.attr(key::kOpType).as_string()),
                      call.attr(key::kOverload).as_string()};
    }
    const auto [known, is_new] = writing_.function_of.try_emplace(body, writing_.functions.size());
    if (is_new) {
      const std::string_view name = body->attrs()[key::kFunctionName].as_string();
      writing_.functions.push_back(
          {body, std::string(domain.is_none() ? kPartitionDomain : domain.as_string()),
           writing_.function_names.TakeLike(name.empty() ? "function" : name)});
    }
    return Operator{writing_.functions[known->second].domain,
                    writing_.functions[known->second].name};
  }

  // A runtime refuses two nodes of one name.
  void AddName(Node node, Message& message) {
    const std::string name = node.span().first.name;
    if (!name.empty())
      message.Add(tag::node::kName, node_names_.Take(name) ? name : node_names_.TakeLike(name));
  }

  void AddNode(const Message& node, const std::string& domain) {
    writing_.domains.insert(domain);
    nodes_.Add(role_ == Role::kFunction ? tag::function::kNode : tag::graph::kNode, node);
  }

  void AddInfo(Value value) {
    if (!IsStated(value.annotations()) || NameOf(value).empty()) return;
    infos_.Add(tag::graph::kInfo, WriteValueInfo(NameOf(value), value.type(), value.annotations(),
                                                 writing_.is_resized));
  }

  Writing& writing_;
  const Homes& homes_;
  const Site& site_;
  const Graph& graph_;
  const Role role_;
  const GraphWriter* outer_;

  Scope scope_;
  Scope node_names_;
  std::vector<std::string> names_;  // By id.
  absl::flat_hash_map<Value, std::string> constant_names_;
  // Outputs whose value has another name.
  std::vector<std::pair<Value, std::string>> copies_;
  std::vector<Value> listed_;
  Message nodes_;
  Message weights_;
  Message infos_;
};
// NOLINTEND(misc-no-recursion)

absl::StatusOr<Message> WriteRoot(const Graph& graph, GraphWriter::Role role, Writing& writing) {
  GRAFT_ASSIGN_OR_RETURN(const Homes homes, FindHomes(graph));
  return GraphWriter(writing, homes, *homes.root, role).Write({});
}

}  // namespace

absl::StatusOr<Message> WriteMainGraph(Writing& writing) {
  return WriteRoot(writing.module.graph(0), GraphWriter::Role::kMain, writing);
}

absl::StatusOr<Message> WriteBody(const Graph& body, Writing& writing) {
  return WriteRoot(body, GraphWriter::Role::kFunction, writing);
}

}  // namespace graft::onnx
