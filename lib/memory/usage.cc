#include <algorithm>

#include "graft/memory/memory.h"
#include "graft/rewrite/meaning.h"

namespace graft::memory {

Usage PlainUsage(const Graph& graph) {
  Usage usage = {.bytes = std::vector<int64_t>(graph.id_limit())};
  const auto add = [&](Value value) {
    Dims dims = value.shape().dims();
    std::ranges::replace(dims, kDynamic, 1);
    // The cap keeps sums of absurd sizes from overflowing.
    usage.bytes[value.id()] =
        std::clamp<int64_t>(Type(value.dtype(), dims).byte_size(), 0, int64_t{1} << 40);
  };
  std::ranges::for_each(graph.inputs(), add);
  for (const Node node : graph.operators()) {
    if (!node.has(Trait::kStorage)) std::ranges::for_each(node.results(), add);
  }
  return usage;
}

const Runtime& RuntimeOf(const Graph& graph) {
  if (const auto own = DialectOf(graph).memory) return own();
  static const Runtime& kPlain = *new Runtime{
      PlainUsage,
      [](const Module& module) { return Allocate(module.graph(0), PlainUsage(module.graph(0))); }};
  return kPlain;
}

}  // namespace graft::memory
