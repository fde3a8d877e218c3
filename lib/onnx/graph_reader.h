// Builds graphs from their sources, and proves their types on the way.

#ifndef GRAFT_LIB_ONNX_GRAPH_READER_H_
#define GRAFT_LIB_ONNX_GRAPH_READER_H_

#include <cstdint>

#include "absl/status/status.h"
#include "graft/ir/module.h"
#include "lib/onnx/functions.h"
#include "lib/onnx/source.h"
#include "lib/onnx/tensor_reader.h"

namespace graft::onnx {

// What the graphs of one file share.
struct Reading {
  Module& module;
  TensorReader tensors;
  Functions functions;
  int64_t wasted = 0;  // Nodes that had to be read again.
  int depth = 0;
};

// Adds the main graph, and all that it runs, to the module.
absl::Status ReadMainGraph(const GraphSource& source, Reading& reading);

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_GRAPH_READER_H_
