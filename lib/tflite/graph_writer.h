// Writes subgraphs, and the table of operator codes that they share.

#ifndef GRAFT_LIB_TFLITE_GRAPH_WRITER_H_
#define GRAFT_LIB_TFLITE_GRAPH_WRITER_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "lib/tflite/options.h"
#include "lib/tflite/output_file.h"
#include "lib/tflite/prepare.h"
#include "lib/tflite/wire.h"

namespace graft::tflite {

class OpcodeTable {
 public:
  struct Entry {
    uint32_t index;
    int code;
    int version;
    OptionTable options;
  };

  // `versions` has one for each builtin that will be asked for.
  explicit OpcodeTable(std::map<std::string, int> versions) : versions_(std::move(versions)) {}

  // Entries are numbered in the order in which they are first asked for.
  absl::StatusOr<const Entry*> Find(Node node);
  flatbuffers::Offset<flatbuffers::Vector<flatbuffers::Offset<schema::OperatorCode>>> Write(
      flatbuffers::FlatBufferBuilder& builder) const;

 private:
  std::map<std::string, int> versions_;
  // By the operator's name and, for a custom one, its version.
  std::map<std::pair<std::string_view, int>, Entry> entries_;
};

struct WrittenGraph {
  flatbuffers::Offset<schema::SubGraph> table;
  // Indices of tensors.
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  // By tensor.
  std::vector<int32_t> arena_offsets;
};

// Tensors are numbered in the order of their first mention, and those without one are left out.
absl::StatusOr<WrittenGraph> WriteGraph(const PreparedGraph& graph, OpcodeTable& opcodes,
                                        OutputFile& file);

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_GRAPH_WRITER_H_
