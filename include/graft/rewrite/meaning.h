// Meanings: what an operator does, in no format's terms. docs/meanings.md is the manual.
//
// A meaning is a small struct with a `kName`. A dialect says how to read its operators as that
// struct and how to build one. Rules match with `is_a` and create with `Build`, and so serve every
// dialect. Nothing is converted: what no rule touches stays as it was read.
//
// graft/meaning/meanings.h has the meanings that the built-in rules use.

#ifndef GRAFT_REWRITE_MEANING_H_
#define GRAFT_REWRITE_MEANING_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "graft/ir/graph.h"
#include "graft/ir/node.h"
#include "graft/ir/op.h"
#include "graft/pattern/extract.h"
#include "graft/pattern/pattern.h"
#include "graft/rewrite/edit.h"
#include "graft/rewrite/partition.h"
#include "graft/rewrite/target.h"

#pragma GCC visibility push(default)
namespace graft {

namespace memory {
struct Runtime;
}  // namespace memory

class Sketch;

// What rules must know about a format beyond its operators.
struct Dialect {
  // As in `Module`.
  std::string name;
  // Whether a value has one name at most, so that an output which is also an input or another
  // output costs a copy.
  bool names_values = true;
  // Whether an input without `kStoredShape` is stored with 1 for each unknown dimension.
  bool stores_shapes = false;
  // Operators whose names start so are the application's. They may run any graph.
  std::string custom_prefix = {};
  // Whether a graph belongs to a back end, which expects to find it as it is.
  std::function<bool(const Graph&)> is_sealed = nullptr;
  // The runtimes that come with the format, the widest first. Each is made when it is asked for.
  std::vector<const Target& (*)()> targets = {};
  // What `Partition` makes unless it is told otherwise.
  CallBuilder call = nullptr;
  // Brings whatever else describes a graph's inputs and outputs up to date, after `Extract`.
  std::function<absl::Status(Module&, Graph&)> restate_interface = nullptr;
  // The runtime whose memory the passes save; see memory/memory.h.
  const memory::Runtime& (*memory)() = nullptr;

  // For `CheckRule`, which builds graphs of these operators, or of all if none is named.
  std::vector<std::string> ops = {};
  bool has_quantized_types = false;
  // See meaning/sketch.h.
  std::function<void(Sketch&)> sketch = nullptr;

  // Whether runtimes look for the node in a group that they run as one. Built-in rules leave it.
  std::function<bool(Node)> is_pinned = nullptr;
  // Whether a file holds equal bytes once, even for constants of different shapes.
  bool shares_buffers = true;
};

// How some operators of a dialect stand for the meaning `M`.
template <typename M>
struct Meaning {
  std::vector<std::string> ops = {};
  // Gives nothing for a node that has more to it than the struct says.
  std::function<std::optional<M>(Node)> read = nullptr;
  // Gives null if the dialect cannot express that, and must then stage nothing wrong.
  std::function<Value(Edit&, const M&)> build = nullptr;
  // Where the operands of `is_a` are among those of these operators, unless they come first.
  std::vector<int> operands = {};
  // For a struct with a `Kind`: the one that these operators have.
  std::optional<int> kind = std::nullopt;
};

namespace internal {

template <typename M>
inline constexpr MeaningId kMeaningId = {M::kName};
inline constexpr uint64_t kAnyKind = ~uint64_t{0};

struct Definition {
  const MeaningId* id = nullptr;
  // These hold a `Meaning<M>`, which has the rest.
  std::shared_ptr<const void> meaning;
  std::span<const std::string> ops;
  std::span<const int> operands;
  std::optional<int> kind;
  bool reads = false;
  bool builds = false;
};

absl::Status Define(Registry& registry, std::string_view dialect, Definition definition);
// Null if the node's operator lacks the meaning, or the node has effects.
[[gnu::pure]] const void* ReaderOf(Node node, const MeaningId* id);
// The dialect's next builder from position `next` on. After the last, it abandons the edit.
const void* NextBuilder(Edit& edit, const MeaningId* id, size_t& next);
OpPattern OpFor(const MeaningId* id, uint64_t kinds);

template <typename M>
Value BuildAs(Edit& edit, const M& wanted) {
  size_t next = 0;
  while (const void* meaning = NextBuilder(edit, &kMeaningId<M>, next)) {
    const Value value = static_cast<const Meaning<M>*>(meaning)->build(edit, wanted);
    if (value) return value;
  }
  return {};
}

}  // namespace internal

// Both refuse what is defined already. Operators must be registered before their meanings.
absl::Status Define(Registry& registry, Dialect dialect);
template <typename M>
absl::Status Define(Registry& registry, std::string_view dialect, Meaning<M> meaning) {
  auto kept = std::make_shared<const Meaning<M>>(std::move(meaning));
  return internal::Define(registry, dialect,
                          {&internal::kMeaningId<M>, kept, kept->ops, kept->operands, kept->kind,
                           kept->read != nullptr, kept->build != nullptr});
}

// That of the graph's module. If that names none, the registry's only one, or else a default.
const Dialect& DialectOf(const Graph& graph);
// Those of its dialect's targets that accept every operator of the module.
std::vector<const Target*> AcceptingTargets(const Module& module);
// In order of definition.
std::vector<const Dialect*> Dialects(const Registry& registry);

// Whether some nodes of this operator have the meaning.
template <typename M>
bool MayMean(Node node) {
  return internal::ReaderOf(node, &internal::kMeaningId<M>) != nullptr;
}

// Nothing unless the node has the meaning. The handle may be null.
template <typename M>
std::optional<M> As(Node node) {
  const void* meaning = internal::ReaderOf(node, &internal::kMeaningId<M>);
  if (meaning == nullptr) return std::nullopt;
  return static_cast<const Meaning<M>*>(meaning)->read(node);
}

// Stages the meaning in the dialect of the edit's graph. If that cannot express it, the result is
// null and the edit is abandoned, so the rule declines.
template <typename M>
Value Build(Edit& edit, const M& wanted) {
  return internal::BuildAs(edit, wanted);
}

// The operators that may have the meaning, without reading them. Its operands are the meaning's,
// and those that it is not given can be anything. It is no error if there is no such operator.
template <typename M>
OpPattern op_for() {
  return internal::OpFor(&internal::kMeaningId<M>, internal::kAnyKind);
}
template <typename M>
OpPattern op_for(std::initializer_list<typename M::Kind> kinds) {
  uint64_t bits = 0;
  for (const typename M::Kind kind : kinds) bits |= uint64_t{1} << static_cast<unsigned>(kind);
  return internal::OpFor(&internal::kMeaningId<M>, bits);
}

// A node with the meaning. `match[pattern]` gives the struct.
template <typename M>
using MeaningPattern = ExtractPattern<&As<M>>;

template <typename M, std::derived_from<Pattern>... Operands>
MeaningPattern<M> is_a(const Operands&... operands) {
  return extract<&As<M>>(op_for<M>()(operands...), "a plain " + std::string(M::kName));
}
template <typename M, std::derived_from<Pattern>... Operands>
MeaningPattern<M> is_a(std::initializer_list<typename M::Kind> kinds, const Operands&... operands) {
  return extract<&As<M>>(op_for<M>(kinds)(operands...), "a plain " + std::string(M::kName));
}

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_REWRITE_MEANING_H_
