#include "lib/onnx/graph_reader.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graft/eval/facts.h"
#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "lib/eval/partial.h"
#include "lib/onnx/attributes.h"
#include "lib/onnx/keys.h"
#include "lib/onnx/ops/operands.h"
#include "lib/onnx/opsets.h"
#include "lib/onnx/types.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

using eval::Fact;
// The attributes that a call gives to its function.
using Arguments = absl::flat_hash_map<std::string_view, const AttributeSource*, StringHash>;

constexpr int64_t kMostExpandedNodes = 1'000'000;
constexpr int64_t kMostWastedNodes = 100'000;

// A value that enters a graph under a name.
struct Passed {
  std::string_view name;
  std::optional<Fact> fact;  // Nothing if it is absent.
};

// A node in the making.
struct Draft {
  std::string op;
  Values operands;
  Attrs attrs;
  Attrs annotations;  // Of its first result.
};

std::string NameOfOperator(const NodeSource& node, int64_t opset) {
  std::string name = Cat(kPrefix, node.domain, node.domain.empty() ? "" : ".", node.type);
  const bool is_unknown_version =
      node.domain.empty() && IsStandard(node.type) && VersionOf(node.type, opset) == 0;
  if (is_unknown_version || name == kCall || name == kSparse)
    return Cat(kPrefix, kStandardDomain, ".", node.type);
  return name;
}

// Only for a Constant: the other spellings of its value.
Tensor AsTensor(const Attr& value) {
  const bool is_list = value.kind() == Attr::Kind::kInts || value.kind() == Attr::Kind::kList;
  const std::vector<Attr> items = is_list ? value.as_list() : std::vector{value};
  const Shape shape = is_list ? Shape{std::ssize(items)} : Shape();
  const auto all = [&](auto get) {
    std::vector<decltype(get(value))> elements(items.size());
    std::ranges::transform(items, elements.begin(), get);
    return elements;
  };
  switch (items.empty() ? Attr::Kind::kInt : items[0].kind()) {
    case Attr::Kind::kInt:
      return Tensor::Of(shape, all([](const Attr& item) { return item.as_int(); }));
    case Attr::Kind::kFloat:
      return Tensor::Of(shape,
                        all([](const Attr& item) { return static_cast<float>(item.as_float()); }));
    case Attr::Kind::kString:
      return Tensor::FromStrings(shape, all([](const Attr& item) { return item.as_string(); }));
    default:
      return value.as_tensor();
  }
}

// NOLINTBEGIN(misc-no-recursion): to at most kMaxNesting.
class GraphReader {
 public:
  // `arguments` is null outside functions.
  GraphReader(const GraphSource& source, Reading& reading, const Arguments* arguments)
      : source_(source),
        reading_(reading),
        arguments_(arguments),
        ref_{reading.module.num_graphs()},
        graph_(reading.module.AddGraph(std::string(source.name))) {}

  // `ranks` are those that its first inputs are known to have, or -1.
  absl::StatusOr<GraphRef> ReadGraph(std::span<const Passed> captures, Dims ranks = {}) {
    ranks_ = std::move(ranks);
    if (!source_.rest.empty()) graph_.attrs().Set(key::kFields, source_.rest);
    GRAFT_RETURN_IF_ERROR(ReadInputsAndWeights());
    return ReadBody(captures, source_.outputs);
  }

  absl::StatusOr<GraphRef> ReadFunction(const NodeSource& call, std::span<const Passed> operands) {
    // The writer gives each region a number.
    const std::string_view name = call.type;
    const bool is_region = call.domain == kPartitionDomain;
    graph_.attrs() = {{key::kFunctionName, is_region ? name.substr(0, name.rfind('_')) : name},
                      {key::kFunctionDomain, call.domain}};
    return ReadBody(operands, std::span(source_.outputs).first(call.outputs.size()));
  }

 private:
  absl::StatusOr<GraphRef> ReadBody(std::span<const Passed> passed,
                                    std::span<const Named> outputs) {
    if (++reading_.depth > kMaxNesting)
      return absl::ResourceExhaustedError(
          Cat("graphs are nested more than ", kMaxNesting, " deep"));
    for (const auto& [name, fact] : passed) {
      const Value input = fact ? graph_.AddInput(fact->type, name) : Value();
      if (input) Remember(input, *fact);
      values_.emplace(name, input);  // A value of the graph's own hides a captured one.
    }
    for (const auto* list : {&source_.outputs, &source_.infos}) {
      for (const Named& info : *list) {
        if (!info.message.empty()) infos_[info.name] = {info.message, list == &source_.infos};
      }
    }
    for (const Value constant : graph_.constants())
      GRAFT_RETURN_IF_ERROR(Describe(constant, constant.annotations()));
    for (const NodeSource& node : source_.nodes) {
      absl::Status status = ReadNode(node);
      if (absl::IsResourceExhausted(status)) return status;
      if (!status.ok()) return Within(status, onnx::Describe(node));
    }
    for (const Named& output : outputs) GRAFT_RETURN_IF_ERROR(ReadOutput(output));
    --reading_.depth;
    return ref_;
  }

  absl::Status ReadInputsAndWeights() {
    absl::flat_hash_map<std::string_view, Stored, StringHash> weights;
    for (const auto& [name, message] : source_.initializers) {
      absl::StatusOr<Stored> stored = reading_.tensors.Read(message, /*is_initializer=*/true);
      if (!stored.ok()) return Within(stored.status(), "the initializer ", Quoted(name));
      if (!weights.emplace(name, *std::move(stored)).second)
        return Invalid("two initializers are named ", Quoted(name));
    }
    for (int i = 0; i < std::ssize(source_.inputs); ++i) {
      const auto found = weights.find(source_.inputs[i].name);
      const absl::Status status = ReadInput(i, found != weights.end() ? &found->second : nullptr);
      if (!status.ok()) return Within(status, "the input ", Quoted(source_.inputs[i].name));
    }
    for (const Named& initializer : source_.initializers) {
      if (values_.contains(initializer.name)) continue;
      values_[initializer.name] = AddConstant(weights[initializer.name], initializer.name);
    }
    if (is_main() && !weights.empty() && graph_.constants().empty())
      reading_.module.attrs().Set(key::kListsAllWeights, true);
    for (const auto& [name, message] : source_.sparse) {
      if (values_.contains(name))
        return Unimplemented("the sparse initializer ", Quoted(name), " shares its name");
      const absl::StatusOr<Sparse> sparse = reading_.tensors.ReadSparse(message, true);
      if (!sparse.ok()) return Within(sparse.status(), "the sparse initializer ", Quoted(name));
      graph_.SetName(values_[name] = AddSparse(*sparse), name);
    }
    return absl::OkStatus();
  }

  absl::Status ReadInput(int position, Stored* weight) {
    const auto& [name, message] = source_.inputs[position];
    if (name.empty() || values_.contains(name)) return Invalid("it has no name of its own");
    GRAFT_ASSIGN_OR_RETURN(Stated stated, ReadValueInfo(message));
    if (weight != nullptr && reading_.module.attrs()[key::kIrVersion].as_int() < 4) {
      weight->annotations =
          weight->annotations.With(stated.annotations).With({{key::kListedAt, position}});
      return absl::OkStatus();
    }
    if (weight != nullptr) {
      stated.annotations = stated.annotations.With(weight->annotations);
      stated.annotations.Set(kDefaultValue, weight->tensor);
    }
    // Only the caller of the model is held to the stated shapes.
    const Type type = is_main() ? stated.type
                                : stated.type.WithShape(AnySizes(
                                      position < std::ssize(ranks_) ? ranks_[position] : -1));
    graph_.SetAnnotations(values_[name] = graph_.AddInput(type, name), stated.annotations);
    return absl::OkStatus();
  }

  absl::Status ReadOutput(const Named& output) {
    GRAFT_ASSIGN_OR_RETURN(const Value value, Find(output.name));
    if (!value) return Invalid("the output ", Quoted(output.name), " has no value");
    Stated stated;
    if (!output.message.empty()) {
      GRAFT_ASSIGN_OR_RETURN(stated, ReadValueInfo(output.message));
    }
    graph_.AddOutput({value, std::string(output.name), std::move(stated.annotations)});
    return absl::OkStatus();
  }

  absl::Status ReadNode(const NodeSource& node) {
    Draft draft = {NameOfOperator(node, OpsetOf(&reading_.module))};
    if (!node.rest.empty()) draft.annotations.Set(key::kFields, node.rest);
    if (draft.op == "onnx.Constant") return ReadConstant(node, draft.annotations);
    for (const std::string_view name : node.inputs) {
      GRAFT_ASSIGN_OR_RETURN(draft.operands.emplace_back(), Find(name));
    }
    if (node.type.find('.') != std::string_view::npos) draft.attrs.Set(key::kOpType, node.type);
    if (!node.overload.empty()) draft.attrs.Set(key::kOverload, node.overload);
    if (node.outputs.empty() && !node.rest.empty()) draft.attrs.Set(key::kNodeFields, node.rest);
    GRAFT_ASSIGN_OR_RETURN(const FunctionSource* function, reading_.functions.Find(node));
    if (function != nullptr) GRAFT_RETURN_IF_ERROR(Instantiate(node, *function, draft));
    GRAFT_RETURN_IF_ERROR(ReadAttributes(node, draft));
    if (draft.op == "onnx.Dropout") {
      const Value trains = draft.operands.size() > 2 ? draft.operands[2] : Value();
      if (!trains || (trains.constant() && trains.constant()->splat() == 0))
        draft.attrs.Set(kPureAttr, true);
    }
    return AddOperator(node, draft);
  }

  // Null for a reference to an attribute that the call leaves out.
  const AttributeSource* Resolve(const AttributeSource& attribute) const {
    if (attribute.reference.empty() || arguments_ == nullptr) return &attribute;
    const auto found = arguments_->find(attribute.reference);
    return found != arguments_->end() ? found->second : nullptr;
  }

  absl::Status ReadAttributes(const NodeSource& node, Draft& draft) {
    std::vector<Passed> captures;
    int count = 0;
    for (const std::string_view name : node.captures) {
      GRAFT_ASSIGN_OR_RETURN(const Value value, Find(name));
      captures.push_back({name, value ? std::optional(FactOf(value)) : std::nullopt});
      if (value) draft.operands.push_back(value), ++count;
    }
    if (count > 0) draft.attrs.Set(kCapturesAttr, count);

    const OpDef* op = graph_.registry().Find(draft.op);
    std::vector<Attr> spelling = {draft.op};
    bool is_plain = std::ranges::is_sorted(node.attributes, {}, &Named::name);
    for (const AttributeSource& named : node.attributes) {
      const AttributeSource* source = Resolve(named);
      if (source == nullptr) continue;
      if (named.name.starts_with(key::kOwnPrefix))
        return Invalid("the attribute ", Quoted(named.name),
                       " has a name that Graft keeps for itself");
      GRAFT_ASSIGN_OR_RETURN(const Attribute attribute, ReadValue(*source, captures, draft));
      const Attr& inner = attribute.annotations[key::kTensorFields];
      if (attribute.value.is_none()) {
        spelling.emplace_back(Cat(key::kRawPrefix, named.name));
        // Of two names, the last counts.
        std::string message(source->message);
        if (source != &named) Message().Add(tag::attribute::kName, named.name).AppendTo(message);
        draft.attrs.Set(spelling.back().as_string(), std::move(message));
        continue;
      }
      const bool has_more = !attribute.rest.empty() || !inner.is_none();
      is_plain &= !has_more && (op == nullptr || op->defaults[named.name] != attribute.value);
      spelling.push_back(has_more ? std::vector<Attr>{named.name, attribute.rest, inner}
                                  : Attr(named.name));
      draft.attrs.Set(named.name, attribute.value);
    }
    if (!is_plain) draft.annotations.Set(key::kSpelling, std::move(spelling));
    return absl::OkStatus();
  }

  absl::StatusOr<Attribute> ReadValue(const AttributeSource& source,
                                      std::span<const Passed> captures, const Draft& draft) {
    std::vector<GraphRef> graphs;
    for (const GraphSource& graph : source.graphs) {
      GRAFT_ASSIGN_OR_RETURN(graphs.emplace_back(),
                             draft.op == "onnx.Loop"
                                 ? ReadLoopBody(graph, captures, draft)
                                 : GraphReader(graph, reading_, arguments_).ReadGraph(captures));
    }
    absl::StatusOr<Attribute> attribute = ReadAttribute(source.message, graphs, reading_.tensors);
    if (!attribute.ok()) return Within(attribute.status(), "attribute ", Quoted(source.name));
    return attribute;
  }

  // A value that a loop carries keeps its rank if the body, given that rank, gives it back.
  absl::StatusOr<GraphRef> ReadLoopBody(const GraphSource& source, std::span<const Passed> captures,
                                        const Draft& loop) {
    constexpr int kFirstCarried = 2;
    const auto count = static_cast<int>(std::min(
        loop.operands.size() - loop.attrs[kCapturesAttr].as_int(), source.outputs.size() + 1));
    Dims ranks(kFirstCarried, -1);
    for (int i = kFirstCarried; i < count; ++i) ranks.push_back(loop.operands[i].rank());
    // In nested loops, the work of second tries multiplies.
    if (reading_.wasted > kMostWastedNodes) std::ranges::fill(ranks, -1);
    Module& module = reading_.module;
    GRAFT_ASSIGN_OR_RETURN(const GraphRef body,
                           GraphReader(source, reading_, arguments_).ReadGraph(captures, ranks));
    bool holds = true;
    for (int i = kFirstCarried; i < count; ++i)
      holds &= ranks[i] < 0 || module.graph(body.index).output(i - 1).value.rank() == ranks[i];
    if (holds) return body;
    std::vector<GraphRef> wasted;
    for (int i = body.index; i < module.num_graphs(); ++i) {
      wasted.push_back({i});
      reading_.wasted += kNodesPerGraph + module.graph(i).num_operators();
    }
    GRAFT_RETURN_IF_ERROR(module.RemoveGraphs(wasted));
    return GraphReader(source, reading_, arguments_).ReadGraph(captures);
  }

  absl::Status Instantiate(const NodeSource& call, const FunctionSource& function, Draft& draft) {
    const GraphSource& body = function.body;
    if (call.inputs.size() > body.inputs.size() || call.outputs.size() > body.outputs.size())
      return Invalid("it has more inputs or outputs than its function");
    Arguments arguments;
    for (const AttributeSource& attribute : function.defaults)
      arguments[attribute.name] = &attribute;
    for (const AttributeSource& attribute : call.attributes) {
      if (const AttributeSource* value = Resolve(attribute)) arguments[attribute.name] = value;
    }
    std::vector<Passed> passed;
    std::vector<int64_t> absent;
    const Values given = std::exchange(draft.operands, {});
    for (size_t i = 0; i < body.inputs.size(); ++i) {
      const Value operand = i < given.size() ? given[i] : Value();
      passed.push_back(
          {body.inputs[i].name, operand ? std::optional(FactOf(operand)) : std::nullopt});
      if (operand) draft.operands.push_back(operand);
      if (!operand && i < given.size()) absent.push_back(static_cast<int64_t>(i));
    }
    const int64_t external = reading_.tensors.external_count();
    GRAFT_ASSIGN_OR_RETURN(const GraphRef callee,
                           GraphReader(body, reading_, &arguments).ReadFunction(call, passed));
    draft.op = kCall;
    draft.attrs.Set(key::kCallee, callee);
    draft.attrs.Set(key::kOpType, call.type);
    if (reading_.tensors.external_count() == external) {
      draft.attrs.Set(key::kFingerprint, FingerprintOf(reading_.module.graph(callee.index)));
    } else {  // As it was in the file, the function would name data that is no longer there.
      reading_.functions.Outdate(call);
    }
    if (!absent.empty()) draft.attrs.Set(key::kAbsent, std::move(absent));
    return absl::OkStatus();
  }

  absl::Status ReadConstant(const NodeSource& node, Attrs annotations) {
    const AttributeSource* source =
        node.attributes.size() == 1 ? Resolve(node.attributes[0]) : nullptr;
    if (source == nullptr || node.outputs.size() != 1)
      return Invalid("it must have one value and one output");
    GRAFT_ASSIGN_OR_RETURN(const Attribute attribute, ReadValue(*source, {}, {}));
    const std::string_view form = node.attributes[0].name;
    Value value;
    if (form == "sparse_value") {
      GRAFT_ASSIGN_OR_RETURN(
          const Sparse sparse,
          reading_.tensors.ReadSparse(FindBytes(source->message, tag::attribute::kSparse), false));
      value = AddSparse(sparse);
    } else if (!attribute.value.is_none() || form == "value_floats" || form == "value_strings") {
      const Type empty(form == "value_floats" ? DType::kFloat32 : DType::kString, {0});
      const Tensor tensor =
          attribute.value.is_none() ? Tensor::Copy(empty, {}) : AsTensor(attribute.value);
      if (!tensor.is_opaque()) value = graph_.AddConstant(tensor);
    }
    if (!value) return Invalid("its value is not a tensor");
    annotations.Set(key::kIsNode, true);
    if (!node.name.empty()) graph_.SetSpan(value.node(), Span::At({std::string(node.name)}));
    return Bind(value, node.outputs[0], annotations.With(attribute.annotations));
  }

  Value AddConstant(const Stored& stored, std::string_view name) {
    const Value value = graph_.AddConstant(stored.tensor, name);
    graph_.SetAnnotations(value, stored.annotations);
    return value;
  }

  Value AddSparse(const Sparse& sparse) {
    const Type type = sparse.values.tensor.type().WithShape(sparse.shape);
    return graph_.AddNode(kSparse,
                          {AddConstant(sparse.values, ""), AddConstant(sparse.indices, "")},
                          {{"dims", Attr::Ints(sparse.shape.dims())}}, std::span(&type, 1));
  }

  absl::Status AddOperator(const NodeSource& source, const Draft& draft) {
    std::vector<Fact> facts = Infer(draft, source.outputs.size());
    std::vector<Type> types;
    for (size_t i = 0; i < facts.size(); ++i) {
      Type& type = facts[i].type;
      if (!CheckLimits(type.shape()).ok()) facts[i] = {type.WithShape(Shape::Unranked())};
      // Runtimes do hold a file to its element types.
      if (const auto info = infos_.find(source.outputs[i]);
          info != infos_.end() && type.dtype() == DType::kUnknown) {
        GRAFT_ASSIGN_OR_RETURN(const Stated stated, ReadValueInfo(info->second.message));
        type = stated.type.WithShape(type.shape());
      }
      types.push_back(type);
    }
    const Node node = graph_.AddNode(draft.op, draft.operands, draft.attrs, types);
    if (!source.name.empty()) graph_.SetSpan(node, Span::At({std::string(source.name)}));
    for (int i = 0; i < node.num_results(); ++i) {
      Remember(node.result(i), facts[i]);
      GRAFT_RETURN_IF_ERROR(
          Bind(node.result(i), source.outputs[i], i == 0 ? draft.annotations : Attrs()));
    }
    return absl::OkStatus();
  }

  // Operands that do not fit are no error: a branch may be meant for other sizes.
  std::vector<Fact> Infer(const Draft& draft, size_t count) const {
    const OpDef* op = graph_.registry().Find(draft.op);
    if (op == nullptr || !op->infer || count == 0) return std::vector<Fact>(count);
    std::vector<Fact> known(draft.operands.size());
    std::vector<OpCall::Operand> operands(known.size());
    const std::vector<Type> results(count);
    for (const bool with_shapes : {true, false}) {
      for (size_t i = 0; i < known.size(); ++i) {
        const Value operand = draft.operands[i];
        if (!operand) continue;
        known[i] =
            with_shapes ? FactOf(operand) : Fact{operand.type().WithShape(Shape::Unranked())};
        operands[i] = eval::OperandOf(known[i]);
      }
      absl::StatusOr<std::vector<Fact>> facts = eval::InferFacts({.op = op,
                                                                  .attrs = &draft.attrs,
                                                                  .operands = operands,
                                                                  .results = results,
                                                                  .module = &reading_.module});
      if (facts.ok()) return *std::move(facts);
    }
    return std::vector<Fact>(count);
  }

  absl::Status Bind(Value value, std::string_view name, Attrs annotations) {
    if (name.empty()) annotations.Set(key::kOmitted, true);
    graph_.SetName(value, name);
    if (!name.empty()) values_[name] = value;
    return Describe(value, std::move(annotations));
  }

  // Adds what the file's list of value infos says.
  absl::Status Describe(Value value, Attrs annotations) {
    if (const auto info = infos_.find(value.name());
        info != infos_.end() && info->second.is_listed) {
      const absl::StatusOr<Stated> stated = ReadValueInfo(info->second.message);
      if (!stated.ok()) return Within(stated.status(), "the type of ", Quoted(value.name()));
      annotations = annotations.With(stated->annotations);
    }
    if (!annotations.empty()) graph_.SetAnnotations(value, annotations);
    return absl::OkStatus();
  }

  // Null if it is absent.
  absl::StatusOr<Value> Find(std::string_view name) const {
    if (name.empty()) return Value();
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    return Invalid("no value is named ", Quoted(name));
  }

  void Remember(Value value, const Fact& fact) {
    if (fact.value || fact.partial_value) facts_[value] = fact;
  }

  Fact FactOf(Value value) const {
    const auto found = facts_.find(value);
    return found != facts_.end() ? found->second : Fact::Of(value);
  }

  bool is_main() const { return ref_.index == 0; }

  struct Info {
    std::string_view message;
    bool is_listed = false;  // And not that of an output.
  };

  const GraphSource& source_;
  Reading& reading_;
  const Arguments* arguments_;
  Dims ranks_;
  GraphRef ref_;
  Graph& graph_;
  absl::flat_hash_map<std::string_view, Value, StringHash> values_;
  absl::flat_hash_map<std::string_view, Info, StringHash> infos_;
  absl::flat_hash_map<Value, Fact> facts_;  // Of values that are known, wholly or in part.
};
// NOLINTEND(misc-no-recursion)

}  // namespace

absl::Status ReadMainGraph(const GraphSource& source, Reading& reading) {
  GRAFT_ASSIGN_OR_RETURN(const int64_t size, reading.functions.SizeOf(source));
  if (size - std::ssize(source.nodes) > kMostExpandedNodes)
    return absl::ResourceExhaustedError(
        Cat("its functions and subgraphs expand to more than ", kMostExpandedNodes, " nodes"));
  return GraphReader(source, reading, nullptr).ReadGraph({}).status();
}

}  // namespace graft::onnx
