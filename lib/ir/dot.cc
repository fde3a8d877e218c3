// Draws graphs for Graphviz.

#include <algorithm>
#include <array>
#include <bit>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "graft/ir/text.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

constexpr std::array kColours = {"#ffd98e", "#a9d8f5", "#b9e6b0", "#f5b5c8", "#d3c0f0", "#a8e6dd"};
constexpr size_t kLongestLine = 48;

// Whether `text` is UTF-8 as far as Graphviz checks: each first byte with its number of others.
bool IsUtf8(std::string_view text) {
  int owed = 0;
  for (const char c : text) {
    const int ones = std::countl_one(static_cast<unsigned char>(c));
    if ((ones == 1) != (owed > 0) || ones > 4) return false;
    owed = ones == 1 ? owed - 1 : std::max(ones - 1, 0);
  }
  return owed == 0;
}

// Shows any bytes as text, with nothing that Graphviz would interpret.
std::string Plain(std::string_view text, size_t longest = kLongestLine) {
  const bool is_text = IsUtf8(text);
  size_t start = text.size() - std::min(text.size(), longest);
  while (is_text && start > 0 && std::countl_one(static_cast<unsigned char>(text[start])) == 1)
    --start;
  const std::string cut = Cat(start > 0 ? "..." : "", text.substr(start));
  return absl::StrReplaceAll(is_text ? absl::Utf8SafeCEscape(cut) : absl::CEscape(cut),
                             {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
}

std::string Brief(const Type& type) {
  return Cat(DTypeName(type.dtype()), ToString(type.shape()), type.is_quantized() ? "q" : "");
}

class DotWriter {
 public:
  explicit DotWriter(const DotOptions& options) {
    for (size_t group = 0; group < options.highlights.size(); ++group) {
      for (const Node node : options.highlights[group]) {
        marks_[node].colours.emplace_back(kColours[group % kColours.size()]);
      }
    }
    for (const auto& [node, text] : options.remarks) {
      Append(marks_[node].remarks, "\\n", Plain(text, text.size()));
    }
  }

  void Add(const Graph& graph, bool framed) {
    prefix_ = Cat("g", count_++, "_");
    if (framed) {
      Append(out_, "subgraph cluster_", prefix_, " {\n  label=\"", Plain(graph.name()), "\";\n");
    }
    for (const Value input : graph.inputs()) {
      AddNode(input.node(), Plain(input.name().empty() ? "input" : input.name()), "shape=ellipse");
    }
    for (const ConstantValue constant : graph.constants()) {
      AddNode(constant.node(), Brief(constant.type()), "shape=plaintext, fontcolor=gray40");
    }
    for (const Node node : graph.operators()) {
      const std::string_view name = node.result().name();
      AddNode(node, Cat(Plain(node.op().name), name.empty() ? "" : "\\n", Plain(name)),
              "shape=box");
      for (const Value operand : node.operands()) AddEdge(operand, Cat(node.id()));
    }
    for (int i = 0; i < graph.num_outputs(); ++i) {
      const Output output = graph.output(i);
      Append(out_, "  ", prefix_, "out", i, " [shape=ellipse, peripheries=2, label=\"",
             Plain(output.name.empty() ? "output" : output.name), "\"];\n");
      AddEdge(output.value, Cat("out", i));
    }
    if (framed) out_ += "}\n";
  }

  std::string Finish() const {
    return Cat("digraph graft {\n  node [fontname=Helvetica, fontsize=11];\n",
               "  edge [fontname=Helvetica, fontsize=9, fontcolor=gray40];\n", out_, "}\n");
  }

 private:
  struct Marks {
    std::vector<std::string> colours;
    std::string remarks;
  };

  void AddNode(Node node, const std::string& label, std::string_view style) {
    const auto& [colours, remarks] = marks_[node];
    Append(out_, "  ", prefix_, node.id(), " [", style, ", label=\"", label, remarks, "\"",
           remarks.empty() ? "" : ", color=red, penwidth=2");
    // A node in several groups gets a stripe for each.
    if (!colours.empty()) {
      Append(out_, ", style=", colours.size() > 1 ? "striped" : "filled", ", fillcolor=\"",
             absl::StrJoin(colours, ":"), "\"");
    }
    out_ += "];\n";
  }

  void AddEdge(Value from, const std::string& to) {
    if (!from) return;
    Append(out_, "  ", prefix_, from.node().id(), " -> ", prefix_, to,
           from.is_constant() ? " [color=gray60]"
                              : Cat(" [weight=8, label=\" ", Brief(from.type()), "\"]"),
           ";\n");
  }

  std::string out_;
  int count_ = 0;
  std::string prefix_;
  absl::flat_hash_map<Node, Marks> marks_;
};

}  // namespace

std::string ToDot(const Module& module, const DotOptions& options) {
  DotWriter writer(options);
  for (int i = 0; i < module.num_graphs(); ++i)
    writer.Add(module.graph(i), module.num_graphs() > 1);
  return writer.Finish();
}

std::string ToDot(const Graph& graph, const DotOptions& options) {
  DotWriter writer(options);
  writer.Add(graph, false);
  return writer.Finish();
}

}  // namespace graft
