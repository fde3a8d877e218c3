// Writes the text form.

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "graft/ir/text.h"
#include "lib/ir/spelling.h"
#include "lib/ir/storage.h"
#include "lib/ir/text_version.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

using internal::Detail;
using internal::Quoted;
using internal::WordOrQuoted;

// Gives each name a spelling of its own: a number for the unnamed, and "#2" behind a repeat.
class Namer {
 public:
  std::string Next(std::string_view name) {
    if (name.empty()) return Cat(unnamed_++);
    const int count = ++counts_[std::string(name)];
    return count == 1 ? WordOrQuoted(name) : Cat(WordOrQuoted(name), "#", count);
  }

 private:
  int64_t unnamed_ = 0;
  absl::flat_hash_map<std::string, int> counts_;
};

class AttrPrinter {
 public:
  AttrPrinter(const Module* module, Detail detail) : detail_(detail) {
    Namer namer;
    for (int i = 0; module != nullptr && i < module->num_graphs(); ++i) {
      const std::string& name = module->graph(i).name();
      graphs_.push_back(name.empty() ? Cat(i) : namer.Next(name));
    }
  }

  std::string Print(GraphRef ref) const {
    const bool known = ref.index >= 0 && ref.index < std::ssize(graphs_);
    return Cat("@", known ? graphs_[ref.index] : Cat(ref.index));
  }

  // NOLINTNEXTLINE(misc-no-recursion): lists nest, as deep as a reader's limit allows.
  std::string Print(const Attr& attr) const {
    switch (attr.kind()) {
      case Attr::Kind::kNone:
        return "none";
      case Attr::Kind::kBool:
        return attr.as_bool() ? "true" : "false";
      case Attr::Kind::kInt:
        return Cat(attr.as_int());
      case Attr::Kind::kFloat: {
        const std::string text = internal::Shortest(attr.as_float());
        return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
      }
      case Attr::Kind::kString:
        return Quoted(attr.as_string());
      case Attr::Kind::kInts:
      case Attr::Kind::kList: {
        std::vector<std::string> items;
        for (const Attr& item : attr.as_list()) items.push_back(Print(item));
        return Cat("[", absl::StrJoin(items, ", "), "]");
      }
      case Attr::Kind::kType:
        return ToString(attr.as_type());
      case Attr::Kind::kTensor:
        return "tensor " + internal::SpellTensor(attr.as_tensor(), detail_);
      case Attr::Kind::kGraph:
        return Print(attr.as_graph());
    }
    return {};
  }

  std::string Print(const Attrs& attrs) const {
    std::vector<std::string> entries;
    for (const auto& [key, value] : attrs) {
      entries.push_back(Cat(WordOrQuoted(key), " = ", Print(value)));
    }
    return Cat("{", absl::StrJoin(entries, ", "), "}");
  }

  // With a space in front, or nothing if there are none.
  std::string Suffix(const Attrs& attrs) const { return attrs.empty() ? "" : " " + Print(attrs); }

  Detail detail() const { return detail_; }

 private:
  std::vector<std::string> graphs_;
  Detail detail_;
};

std::string Print(const Location& location) {
  const bool has_position = location.line != 0 || location.column != 0;
  return Quoted(location.name) +
         (has_position ? Cat(":", location.line, ":", location.column) : "");
}

class GraphPrinter {
 public:
  GraphPrinter(const AttrPrinter& attrs, const PrintOptions& options, std::string& out)
      : attrs_(attrs), options_(options), out_(out) {}

  void PrintGraph(const Graph& graph, const std::string& label) {
    names_.resize(graph.id_limit());
    Append(out_, "graph ", label, "(");
    for (int i = 0; i < graph.num_inputs(); ++i) {
      const Value input = graph.input(i);
      Append(out_, i == 0 ? "" : ", ", Define(input), ": ", ToString(input.type()));
      PrintSpan(input.node());
    }
    Append(out_, ")", graph.attrs().empty() ? "" : " with", attrs_.Suffix(graph.attrs()), " {\n");
    for (const Node node : graph.operators()) {
      for (const Value operand : node.operands()) PrintIfNewConstant(operand);
      PrintLine(node);
    }
    const std::vector<Output> outputs = graph.outputs();
    for (const Output& output : outputs) PrintIfNewConstant(output.value);
    for (const ConstantValue constant : graph.constants()) PrintIfNewConstant(constant);
    out_ += "  return";
    for (const Output& output : outputs) {
      Append(out_, &output == outputs.data() ? " " : ", ", Refer(output.value));
      if (!options_.names) continue;
      if (output.name != output.value.name()) Append(out_, " as ", Quoted(output.name));
      out_ += attrs_.Suffix(output.annotations);
    }
    out_ += "\n}\n";
  }

  void PrintNode(Node node) {
    const Values results = node.results();
    for (const Value& result : results) {
      Append(out_, Define(result), &result == &results.back() ? " = " : ", ");
    }
    if (node.result().is_constant()) {
      const Tensor& tensor = node.graph().storage().TensorOf(node.id());
      Append(out_, "constant ", internal::SpellTensor(tensor, attrs_.detail()));
    } else {
      const std::string& op = node.op().name;
      Append(out_, op == "return" ? Quoted(op) : WordOrQuoted(op), "(");
      for (int i = 0; i < node.num_operands(); ++i) {
        Append(out_, i == 0 ? "" : ", ", Refer(node.operand(i)));
      }
      Append(out_, ")", attrs_.Suffix(node.attrs()));
      for (const Value& result : results) {
        Append(out_, &result == results.data() ? " : " : ", ", ToString(result.type()));
      }
    }
    PrintSpan(node);
  }

 private:
  void PrintLine(Node node) {
    out_ += "  ";
    PrintNode(node);
    out_ += "\n";
  }

  void PrintIfNewConstant(Value value) {
    if (value.is_constant() && names_[value.id()].empty()) PrintLine(value.node());
  }

  void PrintSpan(Node node) {
    const Span span = options_.spans ? node.span() : Span();
    if (span.empty()) return;
    Append(out_, " at ", Print(span.first));
    if (span.last != span.first) Append(out_, " to ", Print(span.last));
  }

  std::string Define(Value value) {
    if (names_.empty()) return Label(value);
    names_[value.id()] = "%" + namer_.Next(options_.names ? value.name() : "");
    return names_[value.id()] + (options_.names ? attrs_.Suffix(value.annotations()) : "");
  }

  std::string Refer(Value value) const {
    return names_.empty() || !value ? Label(value) : names_[value.id()];
  }

  const AttrPrinter& attrs_;
  PrintOptions options_;
  std::string& out_;
  Namer namer_;
  // By id. Empty when a node is printed alone.
  std::vector<std::string> names_;
};

}  // namespace

std::string ToString(const Attr& attr) { return AttrPrinter(nullptr, Detail::kBrief).Print(attr); }
std::string ToString(const Attrs& attrs) {
  return AttrPrinter(nullptr, Detail::kBrief).Print(attrs);
}

std::string ToString(Node node) {
  if (!node.is_alive()) return node ? "<erased>" : "<null>";
  std::string text;
  const AttrPrinter attrs(nullptr, Detail::kBrief);
  GraphPrinter(attrs, {.spans = false}, text).PrintNode(node);
  return text;
}

std::string ToText(const Graph& graph, const PrintOptions& options) {
  std::string text;
  const Module* module = graph.module();
  const AttrPrinter attrs(module, options.weights ? Detail::kWhole : Detail::kChecksum);
  const std::string alone = graph.name().empty() ? "@0" : "@" + WordOrQuoted(graph.name());
  GraphPrinter(attrs, options, text)
      .PrintGraph(graph, module != nullptr ? attrs.Print(module->RefOf(graph)) : alone);
  return text;
}

std::string ToText(const Module& module, const PrintOptions& options) {
  const AttrPrinter attrs(&module, options.weights ? Detail::kWhole : Detail::kChecksum);
  std::string text = Cat("graft ", internal::kTextVersion);
  if (!module.dialect().empty()) {
    const bool is_keyword = module.dialect() == "graph" || module.dialect() == "module";
    Append(text, " ", is_keyword ? Quoted(module.dialect()) : WordOrQuoted(module.dialect()));
  }
  text += "\n";
  if (!module.attrs().empty()) Append(text, "\nmodule ", attrs.Print(module.attrs()), "\n");
  for (int i = 0; i < module.num_graphs(); ++i) {
    text += "\n";
    GraphPrinter(attrs, options, text).PrintGraph(module.graph(i), attrs.Print(GraphRef{i}));
  }
  return text;
}

}  // namespace graft
