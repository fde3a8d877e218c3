// The metadata entries whose contents depend on the graphs.
//
// A module keeps each entry as [name, bytes]. What such an entry says about tensors or operators is
// kept with them instead, and the entry is put together again when the module is written.

#ifndef GRAFT_LIB_TFLITE_METADATA_H_
#define GRAFT_LIB_TFLITE_METADATA_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/graph.h"
#include "graft/ir/tensor.h"
#include "lib/tflite/prepare.h"

namespace graft::tflite {

inline constexpr std::string_view kMemoryPlan = "OfflineMemoryAllocation";
inline constexpr std::string_view kPlacement = "rtmeta";
inline constexpr std::string_view kControlDependencies = "model_control_dependencies";
inline constexpr std::string_view kInterfaceDescription = "TFLITE_METADATA";
inline constexpr std::string_view kBufferLocation = "buffer_location";

// A memory plan is these bytes, the number of tensors in all subgraphs, and an offset for each.
inline constexpr size_t kPlanHeaderSize = 2 * sizeof(int32_t);
// None if the plan is for another number of tensors.
std::vector<int32_t> ReadArenaOffsets(const Tensor& plan, size_t num_tensors);
Tensor WriteMemoryPlan(const Tensor& header, std::span<const int32_t> offsets);

// Changes with all that a memory plan or a placement rests on: the operators, their order, and the
// size and the planned place of each tensor that is not a constant.
std::string ScheduleOf(std::span<const PreparedGraph> graphs);
// Changes with all that the descriptions in TFLITE_METADATA rest on.
std::string InterfaceOf(const Graph& graph);

// For each subgraph, the positions of operators that must run in order: from, to, from, to, ...
absl::StatusOr<std::vector<std::vector<int64_t>>> ReadControlEdges(const Tensor& entry);
Tensor WriteControlEdges(const Module& module, std::span<const PreparedGraph> graphs);

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_METADATA_H_
