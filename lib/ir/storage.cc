#include "lib/ir/storage.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <utility>

namespace graft::internal {

Storage::Storage(const Registry& registry, Graph& graph)
    : graph(&graph), registry(&registry), table_(&registry.table()) {
  records_.Append({});
  records_[0].set(Record::kNoResults);
  locations_.Append({});
  recent_ops_.fill(&op(kNoOp));
}

Span Storage::SpanOf(Id node) const {
  const SpanIds ids = records_[node].span;
  if (ids.last == 0) return {};
  const auto location = [&](uint32_t id) {
    const LocationRecord& record = locations_[id];
    return Location{location_names_[record.name], record.line, record.column};
  };
  return {location(ids.first), location(ids.last)};
}

SpanIds Storage::InternSpan(const Span& span) {
  const auto add = [&](const Location& location) __attribute__((always_inline)) {
    return locations_.Append(
        {location_names_.Intern(location.name), location.line, location.column});
  };
  const auto& [first, last] = span;
  if (first.line != last.line || first.column != last.column || !SameText(first.name, last.name)) {
    return {add(first), add(last)};
  }
  if (first.line == 0 && first.column == 0 && first.name.empty()) return {};
  const uint32_t id = add(first);
  return {id, id};
}

void Storage::Reserve(size_t records, size_t uses) {
  records_.Reserve(records);
  locations_.Reserve(records);
  uses_.Reserve(uses);
}

void Storage::LeaveRun() {
  journal = nullptr;
  supervisor = nullptr;
  if (std::exchange(mistakes, nullptr) == nullptr) return;
  for (Id id = 0; id < id_limit(); ++id) records_[id].clear(Record::kPending | Record::kDoubtful);
}

void Storage::SetHostId(Id node, uint64_t host_id) {
  if (node >= host_ids_.size()) host_ids_.resize(std::max<size_t>(id_limit(), node + (node / 2)));
  host_ids_[node] = host_id;
  records_[node].set(Record::kHasHostId);
}

void Storage::AppendOutput(OutputRecord output) {
  output_indices_[output.use] = static_cast<int>(outputs.size());
  outputs.push_back(std::move(output));
}

OpId Storage::InternOpByHash(std::string_view name) {
  if (const OpId id = table_->Find(name); id != kNoOp) return id;
  if (const auto found = opaque_ids_.find(name); found != opaque_ids_.end()) return found->second;
  if (kFirstOpaqueOp + opaque_ops_.size() > std::numeric_limits<OpId>::max()) return kNoOp;
  const auto id = static_cast<OpId>(kFirstOpaqueOp + opaque_ops_.size());
  opaque_ops_.push_back(std::make_shared<const OpEntry>(id, OpDef{.name = std::string(name)}));
  opaque_ids_.emplace(name, id);
  return id;
}

AttrsId Storage::InternParticular(OpId op_id, const Attrs& attrs) {
  const Attrs& defaults = op(op_id).defaults;
  const auto is_default = [&](const Attrs::Entry& entry) {
    const Attr* value = defaults.Find(entry.first);
    return value != nullptr && *value == entry.second;
  };
  if (std::ranges::none_of(attrs, is_default)) return attrs_.Intern(attrs);
  Attrs particular;
  for (const Attrs::Entry& entry : attrs) {
    if (!is_default(entry)) particular.Set(entry.first, entry.second);
  }
  return attrs_.Intern(particular);
}

[[gnu::flatten]] Id Storage::NewConstant(Tensor&& tensor) {
  const Id id = NewNode(*table_->ops[kConstantOp], 0);
  records_[id].payload = tensors_.Add();
  SetTensor(id, std::move(tensor));
  return id;
}

void Storage::SetTensor(Id constant, Tensor&& tensor) {
  records_[constant].type = InternType(tensor.type());
  if (!tensor.is_opaque()) records_[constant].set(Record::kHasData);
  tensors_[records_[constant].payload] = std::move(tensor);
}

void Storage::SetNumResults(Id node, uint32_t count) {
  if (count == 0) records_[node].set(Record::kNoResults);
  if (count > 1) records_[node].set(Record::kManyResults);
  for (uint32_t index = 1; index < count; ++index) {
    const Id id = NewRecord();
    Record& result = records_[id];
    result.op = kResultOp;
    result.flags = records_[node].flags & Record::kMutable;
    result.prev = node;
    result.payload = index;
    EditDetails(node).further_results.push_back(id);
  }
}

Details& Storage::EditDetails(Id id) {
  if (records_[id].details == 0) records_[id].details = details_.Add();
  return details_[records_[id].details];
}

void Storage::Free(Id node) {
  if (records_[node].op == kConstantOp) tensors_.Free(records_[node].payload);
  if (records_[node].details != 0) {
    for (const Id result : DetailsOf(node).further_results) {
      if (records_[result].details != 0) details_.Free(records_[result].details);
      FreeBare(result, records_[result]);
    }
    details_.Free(records_[node].details);
  }
  FreeBare(node, records_[node]);
}

void Storage::SetAnnotations(Id value, const Attrs& annotations) {
  if (annotations.empty() && records_[value].details == 0) return;
  EditDetails(value).annotations = attrs_.Intern(annotations);
}

// Widens a window around `node` until it is sparse enough, then spaces it evenly. Asking more room
// of wider windows keeps the amortized cost logarithmic.
void Storage::SpreadOrderAround(Id node) {
  Id first = node;
  Id last = node;
  uint64_t count = 1;
  uint64_t step = 0;
  while (step <= count * 16) {
    for (uint64_t wanted = count; wanted > 0; --wanted) {
      if (records_[first].prev != 0) first = records_[first].prev, ++count;
      if (records_[last].next != 0) last = records_[last].next, ++count;
    }
    const Id next = records_[last].next;
    const uint64_t low = records_[records_[first].prev].order;
    step = next == 0 ? (count * 16) + (1U << 30U) : (records_[next].order - low) / (count + 1);
  }
  uint64_t order = records_[records_[first].prev].order;
  for (Id id = first; count > 0; id = records_[id].next, --count)
    records_[id].order = order += step;
}

bool Storage::AreFurtherResultsUnused(Id node) const {
  // Searching from the end stays quick while the users of a wide node die in order.
  const std::vector<Id>& results = DetailsOf(node).further_results;
  return std::all_of(results.rbegin(), results.rend(),
                     [&](Id result) { return records_[result].first_use == 0; });
}

[[gnu::noinline]] bool Storage::IsStatedPure(Id node) const {
  return AttrsOf(node)[kPureAttr].as_bool();
}

bool Storage::UsesMutableValue(Id node) const {
  for (uint32_t i = 0; i < records_[node].num_operands; ++i) {
    if (records_[Operand(node, i)].has(Record::kMutable)) return true;
  }
  return false;
}

}  // namespace graft::internal
