#include "lib/relay/nesting.h"

#include <utility>

#include "graft/ir/limits.h"
#include "lib/support/strings.h"

namespace graft::relay {
namespace {

std::string StatedOr(const Attr& stated, size_t leaves, std::string usual) {
  return Fits(stated.as_string(), leaves) ? std::string(stated.as_string()) : std::move(usual);
}

bool IsFlat(std::string_view nesting) { return nesting.find('(', 1) == std::string_view::npos; }

}  // namespace

std::vector<Field> FieldsOf(std::string_view nesting) {
  std::vector<Field> fields;
  size_t start = 1;
  size_t first_leaf = 0;
  size_t leaves = 0;
  int depth = 0;
  for (size_t at = 1; at + 1 < nesting.size(); ++at) {
    if (nesting[at] == '_') {
      ++leaves;
    } else {
      depth += nesting[at] == '(' ? 1 : -1;
    }
    if (depth != 0) continue;
    fields.push_back({nesting.substr(start, at + 1 - start), first_leaf, leaves - first_leaf});
    start = at + 1;
    first_leaf = leaves;
  }
  return fields;
}

std::vector<size_t> PathTo(std::string_view nesting, size_t leaf) {
  if (nesting != kLeaf && IsFlat(nesting)) return {leaf};
  std::vector<size_t> path;
  while (nesting != kLeaf) {
    const std::vector<Field> fields = FieldsOf(nesting);
    size_t index = 0;
    while (leaf >= fields[index].first_leaf + fields[index].num_leaves) ++index;
    path.push_back(index);
    leaf -= fields[index].first_leaf;
    nesting = fields[index].nesting;
  }
  return path;
}

bool Fits(std::string_view nesting, size_t leaves) {
  int depth = 0;
  size_t count = 0;
  for (size_t at = 0; at < nesting.size(); ++at) {
    if (at > 0 && depth == 0) return false;
    if (nesting[at] == '_') {
      ++count;
    } else if (nesting[at] == '(') {
      if (++depth > kMaxNesting) return false;
    } else if (nesting[at] != ')' || --depth < 0) {
      return false;
    }
  }
  return !nesting.empty() && depth == 0 && count == leaves;
}

std::string FlatTuple(size_t leaves) { return Cat("(", std::string(leaves, '_'), ")"); }

std::string LeafOrTuple(size_t leaves) {
  return leaves == 1 ? std::string(kLeaf) : FlatTuple(leaves);
}

std::string UsualOperands(std::string_view op, size_t count) {
  if (op == "concatenate" || op == "stack") return Cat("(", FlatTuple(count), ")");
  if (op == "qnn.concatenate" && count % 3 == 2) {
    const std::string tuple = FlatTuple(count / 3);
    return Cat("(", tuple, tuple, tuple, "__)");
  }
  return FlatTuple(count);
}

std::string UsualResults(std::string_view op, size_t count) {
  return op == "split" ? FlatTuple(count) : LeafOrTuple(count);
}

std::string OperandNesting(Node node) {
  const size_t count = node.num_operands();
  return StatedOr(node.attr(kOperandNesting), count, UsualOperands(node.op().name, count));
}

std::string ResultNesting(Node node) {
  const size_t count = node.num_results();
  return StatedOr(node.attr(kResultNesting), count, UsualResults(node.op().name, count));
}

std::string InputNesting(const Graph& graph) {
  const size_t count = graph.num_inputs();
  const std::string nesting = StatedOr(graph.attrs()[kInputNesting], count, FlatTuple(count));
  return nesting == kLeaf ? FlatTuple(count) : nesting;
}

std::string OutputNesting(const Graph& graph) {
  const size_t count = graph.num_outputs();
  return StatedOr(graph.attrs()[kOutputNesting], count, LeafOrTuple(count));
}

}  // namespace graft::relay
