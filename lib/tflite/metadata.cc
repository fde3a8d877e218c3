#include "lib/tflite/metadata.h"

#include <cstring>
#include <optional>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "graft/ir/analysis.h"
#include "lib/support/strings.h"
#include "lib/tflite/keys.h"

namespace graft::tflite {
namespace {

constexpr uint32_t kControlVersion = 1;

// FNV-1a. It goes into the text form, so it must be the same in every process.
class Digest {
 public:
  void Add(uint64_t number) { state_ = (state_ ^ number) * 0x100000001b3U; }
  void Add(std::string_view text) {
    for (const char c : text) Add(static_cast<uint8_t>(c));
    Add(text.size());
  }
  void Add(const Type& type) {
    Add(DTypeName(type.dtype()));
    for (const int64_t dim : type.shape().dims()) Add(dim);
  }
  std::string text() const { return Cat(absl::Hex(state_, absl::kZeroPad16)); }

 private:
  uint64_t state_ = 0xcbf29ce484222325U;
};

std::optional<uint32_t> TakeVarint(std::span<const uint8_t>& bytes) {
  uint32_t value = 0;
  for (uint32_t shift = 0; shift < 32 && !bytes.empty(); shift += 7) {
    const uint8_t byte = bytes.front();
    bytes = bytes.subspan(1);
    value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

void PutVarint(std::vector<uint8_t>& bytes, uint64_t value) {
  for (; value >= 0x80; value >>= 7U) bytes.push_back(value | 0x80U);
  bytes.push_back(value);
}

// An operator's span tells which of the file's operators it stands for.
std::set<std::pair<int, int>> RenumberedEdges(const PreparedGraph& prepared,
                                              const std::vector<bool>& graphs_with_effects) {
  const Attrs& attrs = prepared.graph->attrs();
  absl::flat_hash_map<int64_t, int> positions;
  for (int i = 0; i < std::ssize(prepared.operators); ++i) {
    const Span span = prepared.operators[i].span();
    for (const Location& end : {span.first, span.last}) {
      if (end.name == attrs[key::kOrigin].as_string()) positions[end.line] = i;
    }
  }
  std::set<std::pair<int, int>> edges;
  bool is_complete = true;
  const std::span<const int64_t> ends = attrs[key::kControlEdges].as_ints();
  for (size_t i = 0; i + 1 < ends.size(); i += 2) {
    const auto from = positions.find(ends[i]);
    const auto to = positions.find(ends[i + 1]);
    if (from != positions.end() && to != positions.end() && from->second < to->second) {
      edges.emplace(from->second, to->second);
    } else {
      is_complete = false;
    }
  }
  if (is_complete && attrs.Find(key::kControlEdges) != nullptr) return edges;
  // A lost edge may have been a link in a chain. Rewrites keep effects in order, so chain them all.
  int previous = -1;
  for (int i = 0; i < std::ssize(prepared.operators); ++i) {
    if (!HasEffects(prepared.operators[i], graphs_with_effects)) continue;
    if (previous >= 0) edges.emplace(previous, i);
    previous = i;
  }
  return edges;
}

Tensor BytesTensor(std::vector<uint8_t> bytes) {
  const Shape shape = {std::ssize(bytes)};
  return Tensor::Of(shape, std::move(bytes));
}

}  // namespace

std::vector<int32_t> ReadArenaOffsets(const Tensor& plan, size_t num_tensors) {
  std::vector<int32_t> words(num_tensors + 1);
  const size_t size = words.size() * sizeof(int32_t);
  if (plan.bytes().size() < kPlanHeaderSize + size) return {};
  std::memcpy(words.data(), &plan.bytes()[kPlanHeaderSize], size);
  if (std::cmp_not_equal(words[0], num_tensors)) return {};
  words.erase(words.begin());
  return words;
}

Tensor WriteMemoryPlan(const Tensor& header, std::span<const int32_t> offsets) {
  const std::span<const uint8_t> given = header.elements<uint8_t>();
  std::vector<uint8_t> bytes(given.begin(), given.end());
  bytes.resize(kPlanHeaderSize);
  const auto put = [&](uint32_t word) {
    for (uint32_t shift = 0; shift < 32; shift += 8) bytes.push_back(word >> shift);
  };
  put(offsets.size());
  for (const int32_t offset : offsets) put(offset);
  return BytesTensor(std::move(bytes));
}

std::string ScheduleOf(std::span<const PreparedGraph> graphs) {
  Digest digest;
  for (const PreparedGraph& prepared : graphs) {
    std::vector<uint32_t> numbers(prepared.graph->id_limit());
    uint32_t count = 0;
    const auto add = [&](Value value) {
      if (!value || value.is_constant()) return digest.Add(0);
      if (numbers[value.id()] == 0) numbers[value.id()] = ++count;
      digest.Add(numbers[value.id()]);
      digest.Add(value.type());
      digest.Add(ToString(value.annotations()[key::kArenaOffset]));
    };
    for (const Value input : prepared.graph->inputs()) add(input);
    for (const Node node : prepared.operators) {
      digest.Add(node.op().name);
      for (const Value operand : node.operands()) add(operand);
      for (const Value result : node.results()) add(result);
    }
    digest.Add("outputs");
    for (const Output& output : prepared.outputs) add(output.value);
  }
  return digest.text();
}

std::string InterfaceOf(const Graph& graph) {
  Digest digest;
  for (const Value input : graph.inputs()) digest.Add(DTypeName(input.dtype()));
  digest.Add("outputs");
  for (const Output& output : graph.outputs()) digest.Add(DTypeName(output.value.dtype()));
  return digest.text();
}

absl::StatusOr<std::vector<std::vector<int64_t>>> ReadControlEdges(const Tensor& entry) {
  const auto damaged = [] { return Invalid(kControlDependencies, " is damaged or too new"); };
  std::span<const uint8_t> bytes = entry.elements<uint8_t>();
  if (TakeVarint(bytes) != kControlVersion) return damaged();
  const std::optional<uint32_t> num_graphs = TakeVarint(bytes);
  if (!num_graphs || *num_graphs > bytes.size()) return damaged();
  std::vector<std::vector<int64_t>> graphs(*num_graphs);
  for (std::vector<int64_t>& ends : graphs) {
    const std::optional<uint32_t> num_edges = TakeVarint(bytes);
    if (!num_edges) return damaged();
    while (ends.size() < size_t{2} * *num_edges) {
      // The lowest bit is the sign.
      const std::optional<uint32_t> end = TakeVarint(bytes);
      if (!end || *end % 2 != 0) return damaged();
      ends.push_back(*end / 2);
    }
  }
  return graphs;
}

Tensor WriteControlEdges(const Module& module, std::span<const PreparedGraph> graphs) {
  const std::vector<bool> graphs_with_effects = GraphsWithEffects(module);
  std::vector<uint8_t> bytes;
  PutVarint(bytes, kControlVersion);
  PutVarint(bytes, graphs.size());
  for (const PreparedGraph& prepared : graphs) {
    const std::set<std::pair<int, int>> edges = RenumberedEdges(prepared, graphs_with_effects);
    PutVarint(bytes, edges.size());
    for (const auto& [from, to] : edges) {
      PutVarint(bytes, uint64_t{2} * from);
      PutVarint(bytes, uint64_t{2} * to);
    }
  }
  return BytesTensor(std::move(bytes));
}

}  // namespace graft::tflite
