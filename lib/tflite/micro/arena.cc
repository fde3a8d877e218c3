// The arena as Micro's planner lays it out, and the plan that a file can bring along.

#include <algorithm>
#include <limits>
#include <utility>

#include "graft/ir/status.h"
#include "graft/tflite/tflite.h"
#include "lib/support/strings.h"
#include "lib/tflite/keys.h"
#include "lib/tflite/metadata.h"
#include "lib/tflite/micro/micro.h"

namespace graft::tflite {
namespace {

using memory::Arena;
using memory::Buffer;

std::string NameOf(const Attr& entry) {
  const std::vector<Attr> fields = entry.as_list();
  return fields.empty() ? "" : std::string(fields[0].as_string());
}

bool HasPlan(const Module& module) {
  return module.attrs().Find(key::kPlannedFor) != nullptr &&
         std::ranges::count(module.attrs()[key::kMetadata].as_list(), kMemoryPlan, NameOf) > 0;
}

// Walks the graphs as they run. What a graph that is never called holds is alive at step -1.
class Lifetimes {
 public:
  explicit Lifetimes(const Module& module) : graphs_(Prepare(module)), states_(graphs_.size()) {
    const bool follows_plan =
        HasPlan(module) && module.attrs()[key::kPlannedFor] == Attr(ScheduleOf(graphs_));
    for (size_t g = 0; g < graphs_.size(); ++g) List(g, follows_plan);
    const Graph& main = *graphs_[0].graph;
    tail_ += kBytesPerModel + (kBytesPerInterfaceTensor * (main.num_inputs() + main.num_outputs()));
  }

  absl::StatusOr<Arena> Measure() && {
    Walk(0, 0);
    buffers_.insert(buffers_.end(), scratch_.begin(), scratch_.end());
    for (Buffer& buffer : buffers_) {
      // A copy of a graph does not outlive this object.
      const auto owns = [&](const PreparedGraph& graph) {
        return graph.owned.get() == &buffer.value.node().graph();
      };
      if (buffer.value && std::ranges::any_of(graphs_, owns)) buffer.value = {};
    }
    GRAFT_ASSIGN_OR_RETURN(Arena arena,
                           memory::AllocateGreedily(std::move(buffers_), kArenaAlignment));
    arena.tail = tail_;
    return arena;
  }

 private:
  static constexpr int64_t kBytesPerModel = 704, kBytesPerGraph = 80,
                           kBytesPerInterfaceTensor = 104, kBytesPerSource = 24;
  static constexpr int kDeepest = 32;

  struct State {
    memory::Usage usage;
    std::vector<int> positions;  // In `buffers_`, by the id of a value.
    int walks = 0;
  };

  // In the order in which the writer numbers tensors.
  void List(size_t g, bool follows_plan) {
    const Graph& graph = *graphs_[g].graph;
    State& state = states_[g] = {MicroNeeds(graph), std::vector<int>(graph.id_limit(), -1)};
    const auto add = [&](Value value) {
      if (state.usage.bytes[value.id()] == 0) return;
      const Attr* offset = follows_plan ? value.annotations().Find(key::kArenaOffset) : nullptr;
      state.positions[value.id()] = std::ssize(buffers_);
      buffers_.push_back({value, -1, -1, state.usage.bytes[value.id()],
                          offset != nullptr ? offset->as_int() : -1});
    };
    std::ranges::for_each(graph.inputs(), add);
    for (const Node node : graph.operators()) {
      std::ranges::for_each(node.results(), add);
      tail_ += state.usage.persistent[node.id()];
    }
    tail_ +=
        kBytesPerGraph + (kBytesPerSource * (graph.num_inputs() + std::ssize(graph.constants())));
  }

  // NOLINTNEXTLINE(misc-no-recursion): bounded by kDeepest.
  void Walk(size_t g, int depth) {
    State& state = states_[g];
    if (depth == kDeepest || ++state.walks > kDeepest) return;
    const auto touch = [&](Value value) {
      if (!value || state.positions[value.id()] < 0) return;
      Buffer& buffer = buffers_[state.positions[value.id()]];
      if (buffer.first < 0) buffer.first = step_;
      buffer.last = step_;
    };
    std::ranges::for_each(graphs_[g].graph->inputs(), touch);
    for (const Node node : graphs_[g].operators) {
      ++step_;
      std::ranges::for_each(node.results(), touch);
      for (const int64_t bytes : state.usage.scratch[node.id()])
        scratch_.push_back({{}, step_, step_, bytes});
      if (node.has(Trait::kRunsGraphs)) {
        for (const GraphRef callee : GraphsIn(node.attrs())) ++step_, Walk(callee.index, depth + 1);
        std::ranges::for_each(node.results(), touch);
      }
      std::ranges::for_each(node.operands(), touch);
    }
    for (const Output& output : graphs_[g].outputs) touch(output.value);
  }

  const std::vector<PreparedGraph> graphs_;
  std::vector<State> states_;
  std::vector<Buffer> buffers_;
  std::vector<Buffer> scratch_;
  int64_t step_ = 0;
  int64_t tail_ = 0;
};

absl::StatusOr<Arena> MeasureArena(const Module& module) {
  return module.num_graphs() == 0 ? Arena() : Lifetimes(module).Measure();
}

absl::Status CheckPlannable(const Module& module) {
  for (int g = 0; g < module.num_graphs(); ++g) {
    const Graph& graph = module.graph(g);
    for (const Node node : graph.operators()) {
      if (node.is("tfl.custom.ethos-u"))
        return Unimplemented("the ethos-u operator depends on Vela's plan");
      // Releases of Micro differ in which offsets they give the tensors of other graphs.
      const auto holds_data = [](Value x) { return x.dtype() != DType::kResource; };
      if (g > 0 && (graph.num_inputs() > 0 || std::ranges::any_of(node.results(), holds_data)))
        return Unimplemented(
            "TFLite Micro takes no plan for a model that computes in several subgraphs");
    }
  }
  return absl::OkStatus();
}

// What their kernels ask for must fit into the gaps of a plan, so a small gain can become a loss.
constexpr int64_t kUnknownScratch = 4096;

bool HasCustomOperators(const Module& module) {
  return std::ranges::any_of(module.graph(0).operators(),
                             [](Node node) { return node.op().name.starts_with(kCustomPrefix); });
}

// Replaces the offsets of all values, and gives those that they had.
std::vector<Buffer> SwapOffsets(Module& module, std::span<const Buffer> buffers) {
  std::vector<Buffer> old;
  for (int g = 0; g < module.num_graphs(); ++g) {
    Graph& graph = module.graph(g);
    const auto take = [&](Value value) {
      Attrs annotations = value.annotations();
      const Attr* offset = annotations.Find(key::kArenaOffset);
      if (offset == nullptr) return;
      old.push_back({.value = value, .offset = offset->as_int()});
      annotations.Erase(key::kArenaOffset);
      graph.SetAnnotations(value, annotations);
    };
    std::ranges::for_each(graph.inputs(), take);
    std::ranges::for_each(graph.constants(), take);
    for (const Node node : graph.operators()) std::ranges::for_each(node.results(), take);
    for (const Buffer& buffer : buffers) {
      if (!buffer.value || &buffer.value.node().graph() != &graph) continue;
      graph.SetAnnotations(buffer.value, buffer.value.annotations().With(
                                             {{std::string(key::kArenaOffset), buffer.offset}}));
    }
  }
  return old;
}

absl::Status StorePlan(Module& module, std::span<const Buffer> buffers) {
  GRAFT_RETURN_IF_ERROR(CheckPlannable(module));
  GRAFT_ASSIGN_OR_RETURN(const Arena before, MeasureArena(module));
  if (before.head > std::numeric_limits<int32_t>::max())
    return Unimplemented("a plan holds at most 2 GB");
  const Attrs old_attrs = module.attrs();
  const bool is_stale = old_attrs.Find(key::kPlannedFor) != nullptr &&
                        old_attrs[key::kPlannedFor] != Attr(ScheduleOf(Prepare(module)));
  std::vector<Attr> entries = old_attrs[key::kMetadata].as_list();
  // A placement rests on the same schedule, and must not pass for fresh.
  if (is_stale)
    std::erase_if(entries, [](const Attr& entry) { return NameOf(entry) == kPlacement; });
  if (std::ranges::count(entries, kMemoryPlan, NameOf) == 0) {
    // The version, and the number of subgraphs.
    const std::vector<uint8_t> header = {1, 0, 0, 0, static_cast<uint8_t>(module.num_graphs()),
                                         0, 0, 0};
    entries.emplace_back(std::vector<Attr>{kMemoryPlan, Tensor::Of({std::ssize(header)}, header)});
  }
  const std::vector<Buffer> old_offsets = SwapOffsets(module, buffers);
  module.attrs().Set(key::kMetadata, entries);
  module.attrs().Set(key::kPlannedFor, ScheduleOf(Prepare(module)));
  GRAFT_ASSIGN_OR_RETURN(const Arena after, MeasureArena(module));
  const int64_t gain = before.head - after.head;
  if (is_stale ? gain >= 0 : gain > (HasCustomOperators(module) ? kUnknownScratch : 0))
    return absl::OkStatus();
  SwapOffsets(module, old_offsets);
  module.attrs() = old_attrs;
  return absl::OkStatus();
}

}  // namespace

const memory::Runtime& MicroRuntime() {
  static const memory::Runtime& kRuntime =
      *new memory::Runtime{MicroUsage, MeasureArena, HasPlan, StorePlan};
  return kRuntime;
}

}  // namespace graft::tflite
