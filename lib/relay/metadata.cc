#include "lib/relay/metadata.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "graft/ir/status.h"
#include "lib/relay/conventions.h"
#include "lib/relay/ndarray.h"
#include "lib/support/strings.h"

namespace graft::relay {
namespace {

using Object = Metadata::Object;

enum class FieldKind : uint8_t { kText, kBool, kObject };

struct KnownField {
  std::string_view type_key;
  std::string_view name;
  FieldKind kind;
};

constexpr std::string_view kBatchMatmulAttrs = "relay.attrs.BatchMatmulAttrs";
constexpr std::string_view kCompilerAttrs = "relay.attrs.CompilerAttrs";
constexpr std::string_view kScatterElementsAttrs = "relay.attrs.ScatterElementsAttrs";

constexpr auto kKnownFields = std::to_array<KnownField>({
    {kBatchMatmulAttrs, "out_dtype", FieldKind::kText},
    {kBatchMatmulAttrs, "transpose_a", FieldKind::kBool},
    {kBatchMatmulAttrs, "transpose_b", FieldKind::kBool},
    {kCompilerAttrs, "compiler", FieldKind::kText},
    {kScatterElementsAttrs, "axis", FieldKind::kObject},
    {kScatterElementsAttrs, "reduction", FieldKind::kObject},
});

// -1 if the text is not a number.
int64_t PositionIn(std::string_view text) {
  int64_t position = 0;
  return absl::SimpleAtoi(ToAbsl(text), &position) ? position : -1;
}

std::string_view FieldOf(const Object& object, std::string_view name) {
  const auto found = object.attrs.find(name);
  return found == object.attrs.end() ? std::string_view() : found->second;
}

std::optional<Attr> Unbox(const Object* object) {
  if (object == nullptr || !object->repr_b64.empty()) return std::nullopt;
  const std::string& type = object->type_key;
  if (type == "runtime.String") return Attr(object->repr_str);
  if (type == "runtime.BoxBool") return Attr(object->repr_str == "true");
  const absl::string_view text =
      ToAbsl(type.ends_with("Imm") ? FieldOf(*object, "value") : object->repr_str);
  int64_t integer = 0;
  if ((type == "IntImm" || type == "runtime.BoxInt") && absl::SimpleAtoi(text, &integer)) {
    return FieldOf(*object, "dtype") == "bool" ? Attr(integer != 0) : Attr(integer);
  }
  double number = 0;
  if ((type == "FloatImm" || type == "runtime.BoxFloat") && absl::SimpleAtod(text, &number)) {
    return Attr(number);
  }
  return std::nullopt;
}

// Every position that `object` may point to.
std::vector<int64_t> PossibleChildren(const Object& object) {
  std::vector<int64_t> children = object.data;
  for (const auto& [name, text] : object.attrs) {
    const bool is_number = object.type_key.ends_with("Imm") && name == "value";
    const bool is_array = object.type_key == kConstantKey && name == "data";
    if (!is_number && !is_array) children.push_back(PositionIn(text));
  }
  return children;
}

}  // namespace

std::string ToString(const MetaRef& ref) { return Cat("meta[", ref.key, "][", ref.index, "]"); }

std::string_view UndeclaredAttrsType(std::string_view op) {
  if (op == "annotation.compiler_begin" || op == "annotation.compiler_end") return kCompilerAttrs;
  return op == "scatter_elements" ? kScatterElementsAttrs : "";
}

const Object* Metadata::At(int64_t position) const {
  if (position < 0 || position >= std::ssize(objects_)) return nullptr;
  return objects_[position].type_key.empty() ? nullptr : &objects_[position];
}

const Object* Metadata::Find(const MetaRef& ref) const {
  const auto found = lists_.find(ref.key);
  const Object* list = found == lists_.end() ? nullptr : At(found->second);
  if (list == nullptr || ref.index < 0 || ref.index >= std::ssize(list->data)) return nullptr;
  return At(list->data[ref.index]);
}

int64_t Metadata::Add(Object object) {
  objects_.push_back(std::move(object));
  return std::ssize(objects_) - 1;
}

Attr Metadata::Keep(const MetaRef& ref) {
  if (Find(ref) != nullptr) kept_keys_.insert(ref.key);
  return Verbatim(ToString(ref));
}

absl::StatusOr<Tensor> Metadata::Constant(const MetaRef& ref) const {
  const Object* constant = Find(ref);
  if (constant == nullptr) return Tensor::Opaque(Type(), ToString(ref));
  const int64_t position = PositionIn(FieldOf(*constant, "data"));
  if (position < 0 || position >= std::ssize(arrays_)) {
    return Invalid("the metadata section lacks its array");
  }
  std::string decoded;
  if (!absl::Base64Unescape(arrays_[position], &decoded)) return Invalid("its data is not base64");
  std::span<const std::byte> bytes = std::as_bytes(std::span(decoded));
  return ReadArray(bytes);
}

Attr Metadata::Value(const MetaRef& ref) {
  std::optional<Attr> value = Unbox(Find(ref));
  return value ? *std::move(value) : Keep(ref);
}

Attrs Metadata::AttrSet(const MetaRef& ref) {
  const auto verbatim = [&] { return Attrs{{std::string(kAttrObject), Keep(ref)}}; };
  const Object* object = Find(ref);
  if (object == nullptr || object->attrs.empty()) return verbatim();
  Attrs attrs;
  // Before it had this field, the operator always transposed.
  if (object->type_key == kBatchMatmulAttrs) attrs.Set("transpose_b", true);
  for (const auto& entry : object->attrs) {
    const auto* field = std::ranges::find_if(kKnownFields, [&](const KnownField& known) {
      return known.type_key == object->type_key && known.name == entry.first;
    });
    if (field == kKnownFields.end()) return verbatim();
    std::optional<Attr> value = Attr(entry.second);
    if (field->kind == FieldKind::kBool) value = Attr(entry.second != "0");
    if (field->kind == FieldKind::kObject) value = Unbox(At(PositionIn(entry.second)));
    if (!value) return verbatim();
    attrs.Set(entry.first, *std::move(value));
  }
  return attrs;
}

std::string Metadata::Kept() const {
  if (kept_keys_.empty()) return {};
  Metadata kept;
  kept.version_ = version_;
  std::vector<bool> seen(objects_.size());
  std::vector<int64_t> pending;
  for (const auto& [key, position] : lists_) {
    if (kept_keys_.contains(key)) {
      kept.lists_[key] = position;
      pending.push_back(position);
    } else if (At(position) != nullptr) {
      seen[position] = true;  // Only the root points to a list.
    }
  }
  std::map<int64_t, int64_t> array_positions;
  while (!pending.empty()) {
    const int64_t position = pending.back();
    pending.pop_back();
    if (At(position) == nullptr || seen[position]) continue;
    seen[position] = true;
    if (position >= std::ssize(kept.objects_)) kept.objects_.resize(position + 1);
    Object& object = kept.objects_[position] = objects_[position];
    std::ranges::copy(PossibleChildren(object), std::back_inserter(pending));
    const int64_t array = PositionIn(FieldOf(object, "data"));
    if (object.type_key != kConstantKey || array < 0 || array >= std::ssize(arrays_)) continue;
    const auto [entry, is_new] = array_positions.emplace(array, kept.arrays_.size());
    if (is_new) kept.arrays_.push_back(arrays_[array]);
    object.attrs["data"] = Cat(entry->second);
  }
  return kept.ToJson();
}

absl::Status Metadata::AddConstants(std::span<const Tensor> constants) {
  Object list = {.type_key = "Array"};
  for (const Tensor& tensor : constants) {
    if (tensor.is_opaque()) {
      list.data.push_back(0);
      continue;
    }
    GRAFT_ASSIGN_OR_RETURN(const std::string bytes, WriteArray(tensor));
    list.data.push_back(Add({.type_key = std::string(kConstantKey),
                             .attrs = {{"_checked_type_", "0"},
                                       {"data", Cat(arrays_.size())},
                                       {"span", "0"},
                                       {"virtual_device_", "0"}}}));
    arrays_.push_back(absl::Base64Escape(bytes));
  }
  if (!constants.empty()) lists_[std::string(kConstantKey)] = Add(std::move(list));
  return absl::OkStatus();
}

}  // namespace graft::relay
