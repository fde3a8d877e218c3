// The memory that a graph's values take while it runs: how much, in which order of operators, and
// at which addresses. It knows no runtime; a `Usage` says what one needs. docs/arena.md is the
// manual.

#ifndef GRAFT_MEMORY_MEMORY_H_
#define GRAFT_MEMORY_MEMORY_H_

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/graph.h"
#include "graft/ir/module.h"

#pragma GCC visibility push(default)
namespace graft::memory {

// A result that may lie in the memory of an operand.
struct Share {
  enum Kind : uint8_t {
    kPart,       // The result is some of the operand's bytes, or all.
    kWhole,      // The operand is some of the result's bytes.
    kOverwrite,  // The result takes the place of the operand, if nothing needs that any more.
  };
  Kind kind = kPart;
  Value operand;
  Value result;
  int64_t offset = 0;  // Of the smaller in the larger.
};

// What a runtime needs to run one graph.
struct Usage {
  // By the id of a value. 0 for one that lies elsewhere.
  std::vector<int64_t> bytes;
  // By the id of an operator: the buffers that it needs while it runs, and the bytes that it keeps.
  std::vector<Dims> scratch = {};
  std::vector<int64_t> persistent = {};
  std::vector<Share> shares = {};
  int64_t alignment = 1;
};

// Each input and result has a buffer of its own, and an unknown dimension counts as 1.
Usage PlainUsage(const Graph& graph);

struct Buffer {
  Value value;  // Null for scratch memory.
  // Inputs are there at step 0, and each operator is one step. Both ends count.
  int64_t first = 0;
  int64_t last = 0;
  int64_t bytes = 0;
  int64_t offset = -1;  // Negative until it has a place.
};

struct Arena {
  std::vector<Buffer> buffers;
  // The end of the highest buffer, and an estimate of what the runtime keeps besides.
  int64_t head = 0;
  int64_t tail = 0;

  int64_t total() const { return head + tail; }
};

// The bytes in use at each step, with the shares that are safe. No plan needs less than the most.
std::vector<int64_t> Profile(const Graph& graph, const Usage& usage);

// An order of the operators for `Reorder`, whose peak is not above the present one's. The least
// possible, unless the graph has more than 256 operators or too many ways to order them.
std::vector<Node> LeastPeakOrder(const Graph& graph, const Usage& usage);

// Places the buffers so that none overwrites what is still needed. The search is seeded, and takes
// time in proportion to `effort` unless it reaches the least possible. These two refuse more than
// 20 million pairs of buffers that are alive together.
absl::StatusOr<Arena> Allocate(const Graph& graph, const Usage& usage, int effort = 10);
// Gives each buffer without a place the lowest that is free, from the largest to the smallest, and
// among equals from the last to the first.
absl::StatusOr<Arena> AllocateGreedily(std::vector<Buffer> buffers, int64_t alignment);

// What a dialect knows of the runtime that it saves memory for; see `Dialect::memory`.
struct Runtime {
  std::function<Usage(const Graph&)> usage;
  // The arena as the runtime lays it out for the module as it is.
  std::function<absl::StatusOr<Arena>(const Module&)> measure;
  // Whether the module carries a plan, which need not fit any more.
  std::function<bool(const Module&)> has_plan = nullptr;
  // Makes the runtime use these places in the first graph, unless it does better without them.
  // kUnimplemented if it takes no plan for such a module.
  std::function<absl::Status(Module&, std::span<const Buffer>)> store_plan = nullptr;
};

// That of the graph's dialect, or else one with `PlainUsage` and `Allocate`.
const Runtime& RuntimeOf(const Graph& graph);

}  // namespace graft::memory
#pragma GCC visibility pop

#endif  // GRAFT_MEMORY_MEMORY_H_
