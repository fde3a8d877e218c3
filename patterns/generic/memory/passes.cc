// The passes that save memory. Each tries its changes on a copy, and keeps only what the runtime
// would need less for.

#include "generic/passes.h"

#include <algorithm>
#include <functional>
#include <string>
#include <tuple>
#include <utility>

#include "generic/memory/stripes.h"
#include "graft/graft.h"
#include "graft/patterns/generic.h"

namespace graft::patterns {
namespace {

// Estimates leave out how well the buffers fit together, so this many cuttings are really made.
constexpr size_t kMostTrials = 10;

absl::Status Plan(Module& module, bool is_trial = false) {
  const Graph& graph = module.graph(0);
  const memory::Runtime& runtime = memory::RuntimeOf(graph);
  if (!runtime.store_plan)
    return absl::UnimplementedError("this format has no place for a memory plan");
  const memory::Usage usage = runtime.usage(graph);
  GRAFT_ASSIGN_OR_RETURN(
      const memory::Arena arena,
      is_trial ? memory::Allocate(graph, usage, /*effort=*/1) : memory::Allocate(graph, usage));
  return runtime.store_plan(module, arena.buffers);
}

absl::Status PlanIfPossible(Module& module, bool is_trial = false) {
  const absl::Status status = Plan(module, is_trial);
  return absl::IsUnimplemented(status) ? absl::OkStatus() : status;
}

// The arena that a copy of the module needs after `change`, with a plan where the runtime takes
// one.
absl::StatusOr<int64_t> TotalAfter(const Module& module,
                                   const std::function<absl::Status(Module&)>& change) {
  Module copy = module.Clone();
  if (change) GRAFT_RETURN_IF_ERROR(change(copy));
  GRAFT_RETURN_IF_ERROR(PlanIfPossible(copy, /*is_trial=*/true));
  GRAFT_ASSIGN_OR_RETURN(const memory::Arena arena, memory::RuntimeOf(copy.graph(0)).measure(copy));
  return arena.total();
}

absl::Status OrderAll(Module& module) {
  for (int i = 0; i < module.num_graphs(); ++i) {
    Graph& graph = module.graph(i);
    const std::vector<Node> order =
        memory::LeastPeakOrder(graph, memory::RuntimeOf(graph).usage(graph));
    if (order != graph.operators()) GRAFT_RETURN_IF_ERROR(Reorder(graph, order));
  }
  return absl::OkStatus();
}

absl::Status OrderIfBetter(Module& module, Context& /*context*/) {
  GRAFT_ASSIGN_OR_RETURN(const int64_t before, TotalAfter(module, nullptr));
  GRAFT_ASSIGN_OR_RETURN(const int64_t after, TotalAfter(module, OrderAll));
  if (after >= before) return absl::OkStatus();
  GRAFT_RETURN_IF_ERROR(OrderAll(module));
  return RenewMemoryPlan(module);
}

// The most promising first: the least work among those that fit, and then the least memory.
void Rank(std::vector<Cutting>& cuttings, int64_t room) {
  std::ranges::stable_sort(cuttings, {}, [&](const Cutting& cutting) {
    const int64_t bytes = cutting.peak + cutting.added_bytes;
    return bytes <= room ? std::tuple(0, cutting.added_multiplications, cutting.added_bytes)
                         : std::tuple(1, bytes, int64_t{0});
  });
}

absl::Status CutIfBetter(Module& module, Context& context) {
  const int64_t percent = context.option("max-extra-compute").as_int(),
                limit = context.option("arena-limit").as_int();
  if (percent < 0 || limit < 0) return absl::InvalidArgumentError("its options cannot be negative");
  GRAFT_ASSIGN_OR_RETURN(int64_t least, TotalAfter(module, nullptr));
  if (least <= limit) return absl::OkStatus();
  Graph& graph = module.graph(0);
  const memory::Runtime& runtime = memory::RuntimeOf(graph);
  GRAFT_ASSIGN_OR_RETURN(const memory::Arena arena, runtime.measure(module));
  const double most =
      static_cast<double>(CountMultiplications(module)) * static_cast<double>(percent) / 100;
  std::vector<Cutting> cuttings =
      FindCuttings(graph, runtime.usage(graph), static_cast<int64_t>(std::min(most, 1e18)));
  const RewriteOptions& options = context.state<RewriteOptions>();
  std::vector<Region> best;
  for (const int64_t room : {limit - arena.tail, int64_t{0}}) {
    Rank(cuttings, room);
    for (size_t i = 0; i < kMostTrials && !cuttings.empty() && least > limit; ++i) {
      const std::vector<Region> regions = std::move(cuttings.front().regions);
      cuttings.erase(cuttings.begin());
      const auto cut = [&](Module& copy) { return ApplyStripes(copy.graph(0), regions, options); };
      GRAFT_ASSIGN_OR_RETURN(const int64_t total, TotalAfter(module, cut));
      if (total < least) least = total, best = regions;
    }
    if (limit == 0) break;
  }
  if (best.empty()) return absl::OkStatus();
  GRAFT_RETURN_IF_ERROR(ApplyStripes(graph, best, options));
  return RenewMemoryPlan(module);
}

absl::Status PlanOrWarn(Module& module, Context& context) {
  absl::Status status = Plan(module);
  if (!absl::IsUnimplemented(status)) return status;
  context.Warn("no memory plan was written: " + std::string(status.message()));
  return absl::OkStatus();
}

Stage OnAnyGraphs(absl::Status (*run)(Module&, Context&)) {
  return {.function = [run](Module& module, Context& context) {
    return module.num_graphs() == 0 ? absl::OkStatus() : run(module, context);
  }};
}

}  // namespace

int64_t CountMultiplications(const Module& module) {
  int64_t count = 0;
  for (int i = 0; i < module.num_graphs(); ++i) {
    for (const Node node : module.graph(i).operators()) count += MultiplicationsOf(node);
  }
  return count;
}

absl::Status RenewMemoryPlan(Module& module) {
  if (module.num_graphs() == 0) return absl::OkStatus();
  const memory::Runtime& runtime = memory::RuntimeOf(module.graph(0));
  if (!runtime.has_plan || !runtime.has_plan(module)) return absl::OkStatus();
  // The writer drops a plan that stays stale, and says so.
  const absl::Status status = PlanIfPossible(module);
  return absl::IsResourceExhausted(status) ? absl::OkStatus() : status;
}

Pass OrderForMemory() {
  return {.name = "OrderForMemory",
          .index = 172,
          .description = "Runs the operators in the order that needs the least memory",
          .stages = {OnAnyGraphs(OrderIfBetter)},
          .gives_way = true};
}

Pass ComputeInStripes() {
  return {
      .name = "ComputeInStripes",
      .index = 173,
      .description = "Computes the layers that need the most memory in stripes of rows or channels",
      .stages = {OnAnyGraphs(CutIfBetter)},
      .options = {{"max-extra-compute", "The most multiplications to add, in percent", 10},
                  {"arena-limit", "Do no more than is needed to fit into this many bytes", 0}},
      .gives_way = true};
}

Pass PlanMemory() {
  return {.name = "PlanMemory",
          .index = 174,
          .description = "Gives each tensor its place in the arena, and stores that in the model",
          .stages = {OnAnyGraphs(PlanOrWarn)},
          .gives_way = true};
}

}  // namespace graft::patterns
