// Prints graphs as TVM does, within what its parser takes back.

#include <algorithm>
#include <charconv>
#include <limits>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "graft/ir/analysis.h"
#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "graft/relay/relay.h"
#include "lib/relay/constant_pool.h"
#include "lib/relay/conventions.h"
#include "lib/relay/metadata.h"
#include "lib/relay/nesting.h"
#include "lib/relay/spelling.h"
#include "lib/relay/terms.h"
#include "lib/support/strings.h"

namespace graft::relay {
namespace {

using Strings = std::vector<std::string>;

std::string Commas(const Strings& items) { return absl::StrJoin(items, ", "); }

std::vector<Type> TypesOf(ValueSpan values) {
  std::vector<Type> types;
  types.reserve(values.size());
  for (const Value value : values) types.push_back(value.type());
  return types;
}

// Empty unless every part of the type is known.
std::string TypeText(std::string_view nesting, ValueSpan values) {
  const std::vector<Type> types = TypesOf(values);
  return std::ranges::all_of(types, IsSpellable) ? SpellType(nesting, types) : "";
}

Values OutputsOf(const Graph& graph) {
  Values values;
  for (const Output& output : graph.outputs()) values.push_back(output.value);
  return values;
}

bool IsTypeInferable(Node node) {
  if (node.result().is_constant()) return node.result().constant() != nullptr;
  if (!node.is_operator()) return true;
  const absl::StatusOr<Types> types = InferTypes(node);
  return types.ok() && std::ranges::all_of(*types, IsSpellable);
}

std::string SpellLocation(const Location& location) {
  // The name must neither end the comment nor open another.
  const std::string name =
      absl::StrReplaceAll(location.name, {{"\n", " "}, {"\r", " "}, {"*/", "* /"}});
  return Cat(absl::StrReplaceAll(name, {{"/*", "/ *"}}), ":", location.line, ":", location.column);
}

// Valid names that differ from each other. A name that is valid already is not changed for another.
Strings UniqueNames(const Strings& wanted) {
  Strings names(wanted.size());
  absl::flat_hash_set<std::string> taken;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (ValidName(wanted[i]) == wanted[i] && taken.insert(wanted[i]).second) names[i] = wanted[i];
  }
  absl::flat_hash_map<std::string, int> counters;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!names[i].empty()) continue;
    const std::string base = names[i] = ValidName(wanted[i]);
    while (!taken.insert(names[i]).second) names[i] = Cat(base, "_", ++counters[base]);
  }
  return names;
}

// The text of one body, and how it refers to its graph's values.
struct Block {
  explicit Block(int depth) : depth(depth), indent(static_cast<size_t>(2 * depth), ' ') {}

  int depth;
  std::string indent;
  std::string text;
  absl::flat_hash_map<Value, std::string> names;

  // A tuple that has a name: a parameter, or the result of a node.
  struct Tuple {
    std::string name;
    std::string nesting;
    Values leaves;
  };
  std::vector<Tuple> tuples;
  // For each leaf of those: its tuple, and its place there.
  absl::flat_hash_map<Value, std::pair<size_t, size_t>> places;

  void Define(std::string name, std::string_view nesting, ValueSpan leaves) {
    if (nesting == kLeaf) {
      names[leaves[0]] = std::move(name);
      return;
    }
    for (size_t i = 0; i < leaves.size(); ++i) places[leaves[i]] = {tuples.size(), i};
    tuples.push_back({std::move(name), std::string(nesting), {leaves.begin(), leaves.end()}});
  }

  // Null unless a named tuple is exactly this.
  const Tuple* FindTuple(std::string_view nesting, ValueSpan leaves) const {
    const auto place = leaves.empty() ? places.end() : places.find(leaves[0]);
    if (place == places.end()) return nullptr;
    const Tuple& tuple = tuples[place->second.first];
    return tuple.nesting == nesting && std::ranges::equal(tuple.leaves, leaves) ? &tuple : nullptr;
  }
};

class Writer {
 public:
  Writer(const Module& module, const WriteOptions& options)
      : module_(module), options_(options), constants_(module) {}

  absl::StatusOr<std::string> Run() {
    std::vector<int> globals;
    Strings names;
    for (int i = 0; i < module_.num_graphs(); ++i) {
      const Graph& graph = module_.graph(i);
      if (!module_.is_exported(graph) && !graph.attrs()[kGlobalAttr].as_bool()) continue;
      globals.push_back(i);
      names.push_back(!graph.name().empty() ? graph.name() : i == 0 ? "main" : "function");
    }
    names = UniqueNames(names);
    for (size_t i = 0; i < globals.size(); ++i) functions_[globals[i]] = "@" + names[i];
    const absl::flat_hash_map<int, std::string> global_names = functions_;

    std::string text = "#[version = \"0.0.5\"]";
    for (const int index : globals) {
      Append(text, "\ndef ", global_names.at(index), Function(module_.graph(index), 0), "\n");
      for (const int inline_function : std::exchange(inline_functions_, {})) {
        functions_.erase(inline_function);
      }
    }
    GRAFT_RETURN_IF_ERROR(status_);
    GRAFT_ASSIGN_OR_RETURN(const std::string metadata, constants_.MetadataSection());
    return metadata.empty() ? text : Cat(text, "\n#[metadata]\n", metadata);
  }

 private:
  std::string Fail(const absl::Status& error) {
    status_.Update(error);
    return {};
  }

  // Adds a statement, and returns the name of its node.
  std::string Bind(Block& block, std::string_view expression) {
    std::string name = Cat("%", next_number_++);
    Append(block.text, block.indent, name, " = ", expression, ";\n");
    return name;
  }

  std::string Comment(Node node, std::string_view nesting, ValueSpan values) const {
    std::string text;
    if (options_.types || (node && !IsTypeInferable(node))) {
      if (const std::string type = TypeText(nesting, values); !type.empty()) text = " ty=" + type;
    }
    if (const Span span = node && options_.spans ? node.span() : Span(); !span.empty()) {
      Append(text, " span=", SpellLocation(span.first));
      if (span.last != span.first) Append(text, kSpanSeparator, SpellLocation(span.last));
    }
    return text.empty() ? text : Cat(" /*", text, " */");
  }

  std::string Projection(Block& block, Value value) {
    const auto [index, leaf] = block.places.at(value);
    std::string text = block.tuples[index].name;
    const std::vector<size_t> path = PathTo(block.tuples[index].nesting, leaf);
    // TVM parses one projection at a time.
    for (size_t i = 0; i < path.size(); ++i)
      text = Cat(i == 0 ? text : Bind(block, text), ".", path[i]);
    return text + Comment({}, kLeaf, {value});
  }

  std::string Leaf(Block& block, Value value) {
    if (!value) return Fail(Invalid("Relay has no absent operands"));
    if (const auto found = block.names.find(value); found != block.names.end())
      return found->second;
    if (value.is_constant()) {
      return block.names[value] = constants_.Spell(value) + Comment(value.node(), kLeaf, {value});
    }
    const std::string name = Bind(block, Projection(block, value));
    return block.names[value] = name;
  }

  // NOLINTBEGIN(misc-no-recursion): tuples, lists and bodies nest at most kMaxNesting deep.
  Strings Fields(Block& block, std::string_view nesting, ValueSpan values) {
    Strings texts;
    for (const Field& field : FieldsOf(nesting)) {
      const ValueSpan leaves = values.subspan(field.first_leaf, field.num_leaves);
      std::string text = Expression(block, field.nesting, leaves);
      texts.push_back(text.starts_with('(') ? Bind(block, text) : std::move(text));
    }
    return texts;
  }

  std::string Expression(Block& block, std::string_view nesting, ValueSpan values) {
    if (nesting == kLeaf) return Leaf(block, values[0]);
    if (const Block::Tuple* tuple = block.FindTuple(nesting, values)) return tuple->name;
    const Strings fields = Fields(block, nesting, values);
    return Cat("(", Commas(fields), fields.size() == 1 ? ",)" : ")", Comment({}, nesting, values));
  }

  std::string AttrValue(const Attr& attr) {
    switch (attr.kind()) {
      case Attr::Kind::kNone:
        return "None";
      case Attr::Kind::kBool:
        return attr.as_bool() ? "True" : "False";
      case Attr::Kind::kInt: {
        const bool is_narrow = attr.as_int() > std::numeric_limits<int32_t>::min() &&
                               attr.as_int() <= std::numeric_limits<int32_t>::max();
        return Cat(attr.as_int(), is_narrow ? "" : "i64");
      }
      case Attr::Kind::kFloat:
        return SpellDouble(attr.as_float());
      case Attr::Kind::kString:
        return SpellString(attr.as_string());
      case Attr::Kind::kInts:
      case Attr::Kind::kList: {
        Strings items;
        for (const Attr& item : attr.as_list()) items.push_back(AttrValue(item));
        return Cat("[", Commas(items), "]");
      }
      case Attr::Kind::kTensor:
        return constants_.Refer(attr.as_tensor());
      default:
        return Fail(Unimplemented("Relay has no attribute such as ", ToString(attr)));
    }
  }

  void AppendAttrs(const Attrs& attrs, Strings& items) {
    for (const auto& [key, value] : attrs) {
      if (key.starts_with(kOwnPrefix)) continue;
      if (key.empty() ||
          !std::ranges::all_of(key, [](char c) { return IsWordCharacter(c) || c == '.'; })) {
        Fail(Invalid("Relay cannot name an attribute ", SpellString(key)));
      }
      items.push_back(Cat(key, "=", AttrValue(value)));
    }
  }

  std::string Operator(Block& block, Node node) {
    const std::string& op = node.op().name;
    if (op.starts_with("tfl.") ||
        !std::ranges::all_of(op, [](char c) { return IsWordCharacter(c) || c == '.'; })) {
      return Fail(Invalid(SpellString(op), " is not an operator of Relay"));
    }
    Strings items = Fields(block, OperandNesting(node), node.operands());
    if (op == "arange") {
      // TVM infers a static size from these attributes, where all three are constants.
      int index = 0;
      for (const char* key : {"start", "stop", "step"}) {
        const Value operand = node.operand(index++);
        items.push_back(Cat(key, "=", operand.is_constant() ? constants_.Refer(operand) : "None"));
      }
    }
    AppendAttrs(node.attrs(), items);
    if (const Attr* object = node.attrs().Find(kAttrObject)) {
      items.push_back(AttrValue(*object));
    } else if (const std::string_view type = UndeclaredAttrsType(op); !type.empty()) {
      items.push_back(Cat("attrs_type_key=", SpellString(type)));
    }
    return Cat(op, "(", Commas(items), ")");
  }

  // The graph that `node` runs on its operands from `first` on, or null.
  const Graph* Target(Node node, std::string_view key, int first) {
    const Graph* graph = module_.Find(node.attr(key).as_graph());
    if (graph != nullptr && graph->num_inputs() == node.num_operands() - first &&
        graph->num_outputs() == node.num_results()) {
      return graph;
    }
    Fail(Invalid(Label(node), " does not fit the graph that it runs"));
    return nullptr;
  }

  std::string Call(Block& block, Node node) {
    const Graph* callee = Target(node, kCallee, 0);
    if (callee == nullptr) return {};
    Strings items = Fields(block, InputNesting(*callee), node.operands());
    Attrs attrs = node.attrs();
    attrs.Erase(kCallee);
    AppendAttrs(attrs, items);
    const int index = node.attr(kCallee).as_graph().index;
    if (!functions_.contains(index)) {
      const std::string name = Bind(block, "fn " + Function(*callee, block.depth));
      functions_[index] = name;
      inline_functions_.push_back(index);
    }
    return Cat(functions_[index], "(", Commas(items), ")");
  }

  std::string If(Block& block, Node node) {
    const Strings operands = Fields(block, FlatTuple(node.num_operands()), node.operands());
    Strings bodies;
    for (const char* key : {kThenBranch, kElseBranch}) {
      const Graph* graph = Target(node, key, 1);
      if (graph == nullptr) return {};
      Block branch(block.depth + 1);
      for (int i = 0; i < graph->num_inputs(); ++i) branch.names[graph->input(i)] = operands[i + 1];
      bodies.push_back(Body(branch, *graph));
    }
    return Cat("if (", operands[0], ") ", bodies[0], " else ", bodies[1]);
  }

  std::string Body(Block& block, const Graph& graph) {
    if (block.depth > kMaxNesting)
      Fail(Invalid("inline functions nest too deep, or call themselves"));
    if (!status_.ok()) return {};
    const Values outputs = OutputsOf(graph);
    const std::string output_nesting = OutputNesting(graph);
    const std::vector<Node> nodes = graph.operators();
    std::optional<std::string> result;
    for (const Node node : nodes) {
      const std::string nesting = ResultNesting(node);
      const Values results = node.results();
      std::string text = node.is(kCallOp) ? Call(block, node)
                         : node.is(kIfOp) ? If(block, node)
                                          : Operator(block, node);
      if (!status_.ok()) return {};
      text += Comment(node, nesting, results);
      if (node == nodes.back() && results == outputs && nesting == output_nesting) {
        result = std::move(text);
      } else {
        block.Define(Bind(block, text), nesting, results);
      }
    }
    if (!result && output_nesting == kLeaf && block.places.contains(outputs[0])) {
      result = Projection(block, outputs[0]);
    }
    if (!result) result = Expression(block, output_nesting, outputs);
    return Cat("{\n", block.text, block.indent, *result, "\n", block.indent.substr(2), "}");
  }

  // From the parameters to the closing brace.
  std::string Function(const Graph& graph, int depth) {
    Block block(depth + 1);
    Strings items = Parameters(block, graph);
    Attrs attrs = graph.attrs();
    attrs.Erase(kExportedAttr);
    AppendAttrs(attrs, items);
    const std::string result = TypeText(OutputNesting(graph), OutputsOf(graph));
    return Cat("(", Commas(items), result.empty() ? ") " : Cat(") -> ", result, " "),
               Body(block, graph));
  }
  // NOLINTEND(misc-no-recursion)

  Strings Parameters(Block& block, const Graph& graph) {
    const std::vector<Value> inputs = graph.inputs();
    const std::string nesting = InputNesting(graph);
    const std::vector<Field> fields = FieldsOf(nesting);
    Strings names;
    for (const Field& field : fields) {
      // The leaves of a tuple are named like projections of it.
      std::string_view name = field.num_leaves == 0 ? "" : inputs[field.first_leaf].name();
      const size_t depth = field.num_leaves == 0 ? 0 : PathTo(field.nesting, 0).size();
      for (size_t i = 0; i < depth; ++i) name = name.substr(0, name.rfind('.'));
      names.emplace_back(name.empty() ? "p" : name);
    }
    Strings items = UniqueNames(names);
    for (size_t i = 0; i < fields.size(); ++i) {
      const ValueSpan leaves =
          std::span(inputs).subspan(fields[i].first_leaf, fields[i].num_leaves);
      const Value first = leaves.empty() ? Value() : leaves[0];
      for (const Value leaf : leaves) {
        const bool is_foreign =
            leaf.dtype() != DType::kUnknown && ElementTypeName(leaf.dtype()).empty();
        if (is_foreign || leaf.type().is_quantized() || !leaf.type().host_data().empty()) {
          Fail(Unimplemented("Relay has no type ", ToString(leaf.type())));
        }
      }
      std::string& item = items[i] = "%" + items[i];
      block.Define(item, fields[i].nesting, leaves);
      Strings annotations;
      AppendAttrs(first.annotations(), annotations);
      if (!annotations.empty()) Append(item, " {", Commas(annotations), "}");
      const std::string type = TypeText(fields[i].nesting, leaves);
      Append(item, type.empty() ? "" : ": ", type,
             Comment(first.node(), fields[i].nesting, leaves));
    }
    return items;
  }

  const Module& module_;
  const WriteOptions& options_;
  ConstantPool constants_;
  // How calls name each graph that has been printed, or that is global.
  absl::flat_hash_map<int, std::string> functions_;
  std::vector<int> inline_functions_;  // Of the current `def`.
  int64_t next_number_ = 0;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<std::string> Write(const Module& module, const WriteOptions& options) {
  if (module.dialect() != kDialect) {
    return Invalid("a module of the dialect \"", module.dialect(), "\" cannot be written as Relay");
  }
  if (module.num_graphs() == 0) return Invalid("the module has no graph");
  GRAFT_RETURN_IF_ERROR(Verify(module));
  return Writer(module, options).Run();
}

}  // namespace graft::relay
