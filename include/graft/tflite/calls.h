// What `Partition` can put in the place of a match in a TFLite model.

#ifndef GRAFT_TFLITE_CALLS_H_
#define GRAFT_TFLITE_CALLS_H_

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "graft/ir/graph.h"
#include "graft/rewrite/partition.h"

#pragma GCC visibility push(default)
namespace graft::tflite {

// A STABLEHLO_COMPOSITE with the partition's name. A delegate may take it over by that name;
// otherwise the runtime runs its body. `Inline` undoes it. `attributes` is a flexbuffer map.
CallBuilder CompositeCall(std::string attributes = {}, int32_t version = 0);

// A custom operator whose code is the partition's name. `compile` turns the body into the bytes of
// its options, and the body is then dropped. The runtime needs a kernel of yours for it.
// If the body is pure, so is the operator, until it has been written to a .tflite file.
CallBuilder CustomCall(std::function<absl::StatusOr<std::string>(const Graph& body)> compile);

}  // namespace graft::tflite
#pragma GCC visibility pop

#endif  // GRAFT_TFLITE_CALLS_H_
