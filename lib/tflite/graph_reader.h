// Reads one subgraph.

#ifndef GRAFT_LIB_TFLITE_GRAPH_READER_H_
#define GRAFT_LIB_TFLITE_GRAPH_READER_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "graft/ir/attr.h"
#include "graft/ir/graph.h"
#include "lib/tflite/input_file.h"
#include "lib/tflite/options.h"

namespace graft::tflite {

// An entry of the file's table of operator codes.
struct Opcode {
  std::string name;
  int version = 1;
  bool is_custom = false;
  OptionTable options;
};

// What the rest of the file says about a subgraph.
struct GraphContext {
  int index = 0;
  // By tensor. Empty without a memory plan.
  std::span<const int32_t> arena_offsets = {};
  // By tensor: the signature's key and the name, for each signature that has the tensor.
  using Names = absl::flat_hash_map<int32_t, std::vector<Attr>>;
  Names input_names = {};
  Names output_names = {};
};

absl::Status ReadGraph(InputFile& file, std::span<const Opcode> opcodes, GraphContext context,
                       Graph& graph);

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_GRAPH_READER_H_
