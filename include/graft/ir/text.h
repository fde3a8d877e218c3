// The text form, `.graft`: any module, a node per line. It is described in docs/text-form.md.
//
//   graft 1 mine
//
//   graph @main(%x: f32[1,4]) {
//     %bias = constant f32[4] [1, 2, 3, 4]
//     %0 = add(%x, %bias) {saturate = true} : f32[1,4]
//     return %0 as "y"
//   }
//
// Parsing what was printed gives an equal module. Host ids are not part of it.

#ifndef GRAFT_IR_TEXT_H_
#define GRAFT_IR_TEXT_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/graph.h"
#include "graft/ir/module.h"
#include "graft/ir/node.h"
#include "graft/ir/op.h"

#pragma GCC visibility push(default)
namespace graft {

struct PrintOptions {
  bool spans = true;
  // Without names and annotations, two graphs that compute alike print alike.
  bool names = true;
  // Without weights, each large constant is opaque, and labelled with a checksum of its bytes.
  bool weights = true;
};

std::string ToText(const Module& module, const PrintOptions& options = {});
// One graph, without the header.
std::string ToText(const Graph& graph, const PrintOptions& options = {});
// One line for a message, with values named as by `Label` and large constants cut short.
std::string ToString(Node node);

// Whether `text` starts like the text form.
bool IsTextForm(std::string_view text);
// Result types that the text leaves out are inferred. Errors give the line and the column.
absl::StatusOr<Module> ParseText(const Registry& registry, std::string_view text);

struct DotOptions {
  // Each group of nodes, such as those that a match covers, is filled with a colour of its own.
  std::vector<std::vector<Node>> highlights = {};
  // Each of these nodes is framed in red, with the text below its name.
  std::vector<std::pair<Node, std::string>> remarks = {};
};

// A picture for Graphviz.
std::string ToDot(const Module& module, const DotOptions& options = {});
std::string ToDot(const Graph& graph, const DotOptions& options = {});

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_IR_TEXT_H_
