#include "graft/ir/attr.h"

#include <algorithm>
#include <bit>

#include "absl/hash/hash.h"
#include "lib/ir/attr_tools.h"
#include "lib/ir/empty.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

using Ints = std::vector<int64_t>;
using List = std::vector<Attr>;

template <typename T>
std::shared_ptr<const void> Box(T value) {
  return std::make_shared<const T>(std::move(value));
}

auto LowerBound(auto& entries, std::string_view key) {
  return std::ranges::lower_bound(
      entries, key, {}, [](const Attrs::Entry& entry) { return std::string_view(entry.first); });
}

// NOLINTBEGIN(misc-no-recursion): lists nest, as deep as a reader's limit allows.
void CollectGraphs(const Attr& attr, std::vector<GraphRef>& graphs) {
  if (attr.kind() == Attr::Kind::kGraph) graphs.push_back(attr.as_graph());
  if (attr.kind() != Attr::Kind::kList) return;
  for (const Attr& item : attr.as_list()) CollectGraphs(item, graphs);
}

Attr MapGraphs(const Attr& attr, const std::function<GraphRef(GraphRef)>& map) {
  if (attr.kind() == Attr::Kind::kGraph) return map(attr.as_graph());
  if (attr.kind() != Attr::Kind::kList) return attr;
  List items = attr.as_list();
  for (Attr& item : items) item = MapGraphs(item, map);
  return items;
}

}  // namespace

Attr::Attr(double value) : kind_(Kind::kFloat), scalar_(std::bit_cast<int64_t>(value)) {}
Attr::Attr(const char* value) : Attr(std::string(value)) {}
Attr::Attr(std::string_view value) : Attr(std::string(value)) {}
Attr::Attr(std::string value) : kind_(Kind::kString), payload_(Box(std::move(value))) {}
Attr::Attr(std::vector<int64_t> values) : kind_(Kind::kInts), payload_(Box(std::move(values))) {}
Attr::Attr(Type value) : kind_(Kind::kType), payload_(Box(std::move(value))) {}
Attr::Attr(Tensor value) : kind_(Kind::kTensor), payload_(Box(std::move(value))) {}
Attr::Attr(GraphRef value) : kind_(Kind::kGraph), scalar_(value.index) {}

Attr::Attr(std::vector<Attr> values) : kind_(Kind::kList) {
  if (std::ranges::any_of(values, [](const Attr& item) { return item.kind_ != Kind::kInt; })) {
    payload_ = Box(std::move(values));
    return;
  }
  std::vector<int64_t> ints(values.size());
  std::ranges::transform(values, ints.begin(), &Attr::as_int);
  *this = Attr(std::move(ints));
}

Attr Attr::Ints(std::span<const int64_t> values) {
  return std::vector<int64_t>(values.begin(), values.end());
}
Attr Attr::Ints(std::initializer_list<int64_t> values) { return std::vector<int64_t>(values); }

template <typename T>
const T& Attr::payload() const {
  return payload_ ? *static_cast<const T*>(payload_.get()) : internal::Empty<T>();
}

double Attr::as_float() const {
  return kind_ == Kind::kFloat ? std::bit_cast<double>(scalar_) : static_cast<double>(as_int());
}

std::string_view Attr::as_string() const {
  return kind_ == Kind::kString ? std::string_view(payload<std::string>()) : std::string_view();
}

std::span<const int64_t> Attr::as_ints() const {
  if (kind_ != Kind::kInts) return {};
  return payload<graft::Ints>();
}

std::vector<Attr> Attr::as_list() const {
  return kind_ == Kind::kList ? payload<List>() : List(as_ints().begin(), as_ints().end());
}

const Type& Attr::as_type() const {
  return kind_ == Kind::kType ? payload<Type>() : internal::Empty<Type>();
}

const Tensor& Attr::as_tensor() const {
  return kind_ == Kind::kTensor ? payload<Tensor>() : internal::Empty<Tensor>();
}

GraphRef Attr::as_graph() const { return {kind_ == Kind::kGraph ? static_cast<int>(scalar_) : -1}; }

size_t Attr::Hash() const {
  switch (kind_) {
    case Kind::kString:
      return absl::HashOf(payload<std::string>());
    case Kind::kInts:
      return absl::HashOf(payload<graft::Ints>());
    case Kind::kList: {
      size_t hash = 0;
      for (const Attr& item : payload<List>()) hash = absl::HashOf(hash, item.Hash());
      return hash;
    }
    case Kind::kType:
      return as_type().Hash();
    case Kind::kTensor: {
      // Only the first bytes, so that mapped weights stay on disk.
      const std::span<const std::byte> bytes = as_tensor().bytes();
      const absl::string_view head(reinterpret_cast<const char*>(bytes.data()),
                                   std::min<size_t>(bytes.size(), 256));
      return absl::HashOf(bytes.size(), head);
    }
    default:
      return absl::HashOf(kind_, scalar_);
  }
}

bool operator==(const Attr& a, const Attr& b) {
  if (a.kind_ != b.kind_ || a.scalar_ != b.scalar_) return false;
  if (a.payload_ == b.payload_) return true;
  switch (a.kind_) {
    case Attr::Kind::kString:
      return SameText(a.as_string(), b.as_string());
    case Attr::Kind::kInts:
      return a.payload<Ints>() == b.payload<Ints>();
    case Attr::Kind::kList:
      return a.payload<List>() == b.payload<List>();
    case Attr::Kind::kType:
      return a.as_type() == b.as_type();
    default:
      return a.as_tensor() == b.as_tensor();
  }
}
// NOLINTEND(misc-no-recursion)

Attrs::Attrs(std::initializer_list<Entry> entries) {
  entries_.reserve(entries.size());
  for (const auto& [key, value] : entries) Set(key, value);
}

const Attr* Attrs::Search(std::string_view key) const {
  std::span<const Entry> candidates = entries_;
  // Among a few keys, most differ in length.
  if (candidates.size() > 16) {
    candidates = {LowerBound(entries_, key), entries_.end()};
    candidates = candidates.first(std::min<size_t>(candidates.size(), 1));
  }
  for (const Entry& entry : candidates) {
    if (SameText(entry.first, key)) return &entry.second;
  }
  return nullptr;
}

constinit const Attr Attrs::kNone;

void Attrs::Set(std::string_view key, Attr value) {
  const auto at = LowerBound(entries_, key);
  if (at != entries_.end() && at->first == key) {
    at->second = std::move(value);
  } else {
    entries_.emplace(at, key, std::move(value));
  }
}

void Attrs::Erase(std::string_view key) {
  const auto at = LowerBound(entries_, key);
  if (at != entries_.end() && at->first == key) entries_.erase(at);
}

Attrs Attrs::With(const Attrs& changes) const {
  Attrs result = *this;
  for (const auto& [key, value] : changes) result.Set(key, value);
  return result;
}

size_t Attrs::Hash() const {
  size_t hash = 0;
  for (const auto& [key, value] : entries_) hash = absl::HashOf(hash, key, value.Hash());
  return hash;
}

bool operator==(const Attrs& a, const Attrs& b) { return a.entries_ == b.entries_; }

std::vector<GraphRef> GraphsIn(const Attrs& attrs) {
  std::vector<GraphRef> graphs;
  for (const auto& [key, value] : attrs) CollectGraphs(value, graphs);
  return graphs;
}

Attrs internal::MapGraphs(const Attrs& attrs, const std::function<GraphRef(GraphRef)>& map) {
  Attrs result;
  for (const auto& [key, value] : attrs) result.Set(key, graft::MapGraphs(value, map));
  return result;
}

}  // namespace graft
