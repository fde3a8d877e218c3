#include "lib/onnx/attributes.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "graft/ir/status.h"
#include "lib/onnx/keys.h"
#include "lib/onnx/signatures.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

// The codes of the field "type". That of a list is `kList` more than that of its items.
enum Kind : uint8_t {
  kFloat = 1,
  kInt,
  kString,
  kTensor,
  kGraph,
  kList = kGraph,
  kInts = kList + kInt,
  kLastList = kList + kGraph,
  kSparseTensor,
};

// By kind.
constexpr std::array<Tag, kLastList + 1> kTags = {0,
                                                  tag::attribute::kFloat,
                                                  tag::attribute::kInt,
                                                  tag::attribute::kString,
                                                  tag::attribute::kTensor,
                                                  tag::attribute::kGraph,
                                                  tag::attribute::kFloats,
                                                  tag::attribute::kInts,
                                                  tag::attribute::kStrings,
                                                  tag::attribute::kTensors,
                                                  tag::attribute::kGraphs};

// 0 for a field that holds no value.
int64_t KindOfField(Tag tag) {
  if (tag == Packed(tag::attribute::kFloats)) return kList + kFloat;
  if (tag == Packed(tag::attribute::kInts)) return kInts;
  return (std::ranges::find(kTags, tag) - kTags.begin()) % std::ssize(kTags);
}

int64_t KindOfItem(const Attr& item) {
  switch (item.kind()) {
    case Attr::Kind::kFloat:
      return kFloat;
    case Attr::Kind::kBool:
    case Attr::Kind::kInt:
      return kInt;
    case Attr::Kind::kString:
      return kString;
    case Attr::Kind::kTensor:
      return kTensor;
    case Attr::Kind::kGraph:
      return kGraph;
    default:
      return 0;
  }
}

void AppendFloats(std::string_view bytes, std::vector<Attr>& items) {
  for (size_t at = 0; at + sizeof(float) <= bytes.size(); at += sizeof(float)) {
    float number = 0;
    std::memcpy(&number, &bytes[at], sizeof(float));
    items.emplace_back(number);
  }
}

// The first files did not state it.
absl::StatusOr<int64_t> KindOf(std::string_view message) {
  int64_t stated = 0, seen = 0;
  Fields fields(message);
  while (fields.Next()) {
    if (fields.tag() == tag::attribute::kType) stated = fields.number();
    seen = std::max(seen, KindOfField(fields.tag()));
  }
  GRAFT_RETURN_IF_ERROR(fields.status());
  return stated != 0 ? stated : seen;
}

// One entry of `key::kSpelling`.
struct Spelled {
  std::string name;
  std::string rest = {};
  Attrs annotations = {};
};

std::vector<Spelled> SpellingOf(Node node) {
  std::vector<Spelled> all;
  const std::vector<Attr> entries = node.result().annotations()[key::kSpelling].as_list();
  // A value inherits annotations from the one that it replaces.
  const bool is_own = !entries.empty() && entries[0].as_string() == node.op().name;
  for (size_t i = 1; is_own && i < entries.size(); ++i) {
    std::vector<Attr> parts = entries[i].as_list();
    if (parts.empty()) parts = {entries[i]};
    parts.resize(3);
    all.push_back({std::string(parts[0].as_string()),
                   std::string(parts[1].as_string()),
                   {{key::kTensorFields, parts[2]}}});
  }
  absl::flat_hash_set<std::string> listed;
  for (const Spelled& each : all) listed.insert(each.name);
  for (const auto& [name, value] : node.attrs()) {
    if (!listed.contains(name)) all.push_back({name});
  }
  return all;
}

absl::StatusOr<Message> WriteAttribute(const Spelled& spelled, const Attr& value, bool is_float,
                                       TensorWriter& tensors, GraphWriting write_graph) {
  const bool is_list = value.kind() == Attr::Kind::kInts || value.kind() == Attr::Kind::kList;
  const std::vector<Attr> items = is_list ? value.as_list() : std::vector{value};
  is_float |= std::ranges::count(items, Attr::Kind::kFloat, &Attr::kind) > 0;
  const int64_t kind = is_float ? int64_t{kFloat} : KindOfItem(items.empty() ? Attr(0) : items[0]);
  const Tag tag = kTags[is_list ? kList + kind : kind];
  Message message;
  message.Add(tag::attribute::kName, spelled.name);
  for (const Attr& item : items) {
    if (kind == 0 || (KindOfItem(item) != kind && (!is_float || KindOfItem(item) != kInt)))
      return Invalid("ONNX has no attribute like ", ToString(value));
    if (kind == kFloat) message.AddFloat(tag, item.as_float());
    if (kind == kInt) message.Add(tag, item.as_int());
    if (kind == kString) message.Add(tag, item.as_string());
    if (kind < kTensor) continue;
    GRAFT_ASSIGN_OR_RETURN(const Message nested,
                           kind == kGraph
                               ? write_graph(item.as_graph())
                               : tensors.Write(item.as_tensor(), "", spelled.annotations));
    message.Add(tag, nested);
  }
  return message.Append(spelled.rest).Add(tag::attribute::kType, is_list ? kList + kind : kind);
}

}  // namespace

absl::StatusOr<Attribute> ReadAttribute(std::string_view message, std::span<const GraphRef> graphs,
                                        TensorReader& tensors) {
  GRAFT_ASSIGN_OR_RETURN(const int64_t kind, KindOf(message));
  if (kind < kFloat || kind > kLastList) return Attribute();
  const int64_t item_kind = kind > kList ? kind - kList : kind;
  const int64_t external = tensors.external_count();
  Attribute attribute;
  std::vector<Attr> items;
  std::vector<int64_t> ints;
  Fields fields(message);
  while (fields.Next()) {
    const int64_t own = KindOfField(fields.tag());
    if (own == 0 && fields.tag() != tag::attribute::kName && fields.tag() != tag::attribute::kType)
      attribute.rest += fields.whole();
    if (own != kind) continue;
    if (item_kind == kFloat) AppendFloats(fields.bytes(), items);
    if (item_kind == kInt) fields.AppendNumbers(ints);
    if (item_kind == kString) items.emplace_back(fields.bytes());
    if (item_kind == kGraph) items.emplace_back(graphs[items.size()]);
    if (item_kind != kTensor) continue;
    GRAFT_ASSIGN_OR_RETURN(Stored stored, tensors.Read(fields.bytes(), /*is_initializer=*/false));
    items.emplace_back(std::move(stored.tensor));
    if (!stored.annotations.empty()) attribute.annotations = std::move(stored.annotations);
  }
  GRAFT_RETURN_IF_ERROR(fields.status());
  // Only the message holds the names of several tensors, but it would not hold external data.
  if (kind > kList && !attribute.annotations.empty()) {
    if (tensors.external_count() == external) return Attribute();
    attribute.annotations = {};
  }
  if (kind == kInts) {
    attribute.value = std::move(ints);
  } else if (!items.empty()) {
    attribute.value = kind > kList ? Attr(std::move(items)) : items.back();
  } else if (kind <= kString) {  // A writer may leave out a zero.
    attribute.value = kind == kInt     ? Attr(ints.empty() ? 0 : ints.back())
                      : kind == kFloat ? Attr(0.0)
                                       : Attr("");
  }
  return attribute;
}

absl::Status WriteAttributes(Node node, TensorWriter& tensors, GraphWriting write_graph,
                             Message& message) {
  for (const Spelled& spelled : SpellingOf(node)) {
    const Attr& value = node.attr(spelled.name);
    if (spelled.name.starts_with(key::kRawPrefix) && !value.is_none())
      message.Add(tag::node::kAttribute, value.as_string());
    if (spelled.name.starts_with(key::kOwnPrefix) || value.is_none()) continue;
    const bool is_float = HoldsFloats(node.op().name, spelled.name);
    const absl::StatusOr<Message> written =
        WriteAttribute(spelled, value, is_float, tensors, write_graph);
    if (!written.ok()) return Within(written.status(), "attribute ", Quoted(spelled.name));
    message.Add(tag::node::kAttribute, *written);
  }
  return absl::OkStatus();
}

Message TensorAttribute(std::string_view name, const Message& tensor, bool is_sparse) {
  return Message()
      .Add(tag::attribute::kName, name)
      .Add(is_sparse ? tag::attribute::kSparse : tag::attribute::kTensor, tensor)
      .Add(tag::attribute::kType, is_sparse ? kSparseTensor : kTensor);
}

}  // namespace graft::onnx
