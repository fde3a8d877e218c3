// Graphs as messages: the main one, those that operators hold, and the bodies of functions.

#ifndef GRAFT_LIB_ONNX_GRAPH_WRITER_H_
#define GRAFT_LIB_ONNX_GRAPH_WRITER_H_

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "graft/ir/module.h"
#include "lib/onnx/scope.h"
#include "lib/onnx/tensor_writer.h"
#include "lib/onnx/wire.h"

namespace graft::onnx {

// What the graphs of one file share.
struct Writing {
  const Module& module;
  TensorWriter& tensors;
  // Whether initializers must be inputs too, as before IR 4.
  bool lists_weights = false;
  // Whether an input has other sizes than the file stated, which outdates all that it stated.
  bool is_resized = false;

  // Those of the operators that were written.
  std::set<std::string> domains = {};
  // Bodies that the file's own functions do not stand for, with their new names.
  struct Function {
    const Graph* body;
    std::string domain;
    std::string name;
  };
  std::vector<Function> functions = {};
  absl::flat_hash_map<const Graph*, size_t> function_of = {};
  Scope function_names = Scope();
};

absl::StatusOr<Message> WriteMainGraph(Writing& writing);
// The inputs, outputs and nodes of a function.
absl::StatusOr<Message> WriteBody(const Graph& body, Writing& writing);

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_GRAPH_WRITER_H_
