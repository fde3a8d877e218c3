#include "lib/tflite/options.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "graft/ir/status.h"
#include "lib/support/strings.h"
#include "lib/tflite/wire.h"
#include "tflite/schema_bfbs_generated.h"

namespace graft::tflite {
namespace {

using flatbuffers::FlatBufferBuilder;
using reflection::BaseType;
using reflection::Field;

std::string_view NameOf(const Field& field) { return field.name()->string_view(); }
bool IsVector(const Field& field) { return field.type()->base_type() == reflection::Vector; }
bool IsScalar(const Field& field) { return field.type()->base_type() <= reflection::Double; }

BaseType ElementOf(const Field& field) {
  return IsVector(field) ? field.type()->element() : field.type()->base_type();
}

bool IsBytes(const Field& field) {
  return ElementOf(field) == reflection::String ||
         (IsVector(field) && ElementOf(field) == reflection::UByte);
}

bool NamesGraphs(const Field& field) {
  return NameOf(field).find("subgraph") != std::string_view::npos ||
         NameOf(field) == "called_computations";
}

// Null unless the field, or each of its elements, is an enum.
const reflection::Enum* EnumOf(const Field& field) {
  return field.type()->index() < 0 ? nullptr : Schema().enums()->Get(field.type()->index());
}

// Calls `function` with a zero of the type that stores the field, or each of its elements.
template <typename Function>
auto WithStoredType(const Field& field, Function function) {
  switch (ElementOf(field)) {
    case reflection::Float:
      return function(float{});
    case reflection::Long:
      return function(int64_t{});
    case reflection::Int:
    case reflection::UInt:
      return function(int32_t{});
    default:
      return function(int8_t{});
  }
}

template <typename T>
T DefaultOf(const Field& field) {
  if constexpr (std::is_floating_point_v<T>) return static_cast<T>(field.default_real());
  return static_cast<T>(field.default_integer());
}

absl::StatusOr<Attr> FromInteger(const Field& field, int64_t value) {
  if (ElementOf(field) == reflection::Bool) return Attr(value != 0);
  if (NamesGraphs(field)) return Attr(GraphRef{static_cast<int>(value)});
  const reflection::Enum* choices = EnumOf(field);
  if (choices == nullptr) return Attr(value);
  if (const reflection::EnumVal* choice = choices->values()->LookupByKey(value)) {
    return Attr(choice->name()->string_view());
  }
  return Unimplemented("the value ", value, " of ", NameOf(field), " is newer than this reader");
}

template <typename T>
absl::StatusOr<Attr> FromStored(const Field& field, T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return Attr(double{value});
  } else {
    return FromInteger(field, value);
  }
}

absl::Status Misfit(const Field& field, const Attr& attr) {
  return Invalid(NameOf(field), " cannot be ", ToString(attr));
}

absl::StatusOr<int64_t> ToInteger(const Field& field, const Attr& attr) {
  if (NamesGraphs(field)) {
    if (attr.kind() == Attr::Kind::kGraph) return attr.as_graph().index;
  } else if (const reflection::Enum* choices = EnumOf(field)) {
    for (const reflection::EnumVal* choice : *choices->values()) {
      if (choice->name()->string_view() == attr.as_string()) return choice->value();
    }
  } else if (attr.kind() == Attr::Kind::kInt || attr.kind() == Attr::Kind::kBool) {
    return ElementOf(field) == reflection::Bool ? int64_t{attr.as_bool()} : attr.as_int();
  }
  return Misfit(field, attr);
}

template <typename T>
absl::StatusOr<T> ToStored(const Field& field, const Attr& attr) {
  if constexpr (std::is_floating_point_v<T>) {
    if (attr.kind() == Attr::Kind::kFloat || attr.kind() == Attr::Kind::kInt) {
      return static_cast<T>(attr.as_float());
    }
  } else {
    GRAFT_ASSIGN_OR_RETURN(const int64_t value, ToInteger(field, attr));
    if (std::in_range<T>(value)) return static_cast<T>(value);
  }
  return Misfit(field, attr);
}

// None for an absent vector or string.
absl::StatusOr<Attr> ReadField(const Field& field, const flatbuffers::Table* table) {
  if (IsScalar(field)) {
    return WithStoredType(field, [&]<typename T>(T zero) {
      return FromStored(field,
                        table ? table->GetField<T>(field.offset(), DefaultOf<T>(field)) : zero);
    });
  }
  using Vector = flatbuffers::Vector<uint8_t>;
  const Vector* vector = table ? table->GetPointer<const Vector*>(field.offset()) : nullptr;
  if (vector == nullptr) return Attr();
  if (IsBytes(field)) {
    return Attr(std::string_view(reinterpret_cast<const char*>(vector->Data()), vector->size()));
  }
  return WithStoredType(field, [&]<typename T>(T element) -> absl::StatusOr<Attr> {
    std::vector<Attr> list(vector->size());
    for (size_t i = 0; i < list.size(); ++i) {
      std::memcpy(&element, vector->Data() + (i * sizeof(T)), sizeof(T));
      GRAFT_ASSIGN_OR_RETURN(list[i], FromStored(field, element));
    }
    return Attr(std::move(list));
  });
}

absl::StatusOr<flatbuffers::uoffset_t> WriteVector(const Field& field, const Attr& attr,
                                                   FlatBufferBuilder& builder) {
  if (IsBytes(field)) {
    if (attr.kind() != Attr::Kind::kString) return Misfit(field, attr);
    // A flexbuffer is read in place, with scalars of up to 8 bytes.
    if (IsVector(field)) builder.PreAlign(attr.as_string().size() + 1, sizeof(int64_t));
    return builder.CreateString(attr.as_string()).o;
  }
  if (attr.kind() != Attr::Kind::kInts && attr.kind() != Attr::Kind::kList) {
    return Misfit(field, attr);
  }
  return WithStoredType(field, [&]<typename T>(T) -> absl::StatusOr<flatbuffers::uoffset_t> {
    std::vector<T> elements;
    for (const Attr& element : attr.as_list()) {
      GRAFT_ASSIGN_OR_RETURN(elements.emplace_back(), ToStored<T>(field, element));
    }
    return builder.CreateVector(elements).o;
  });
}

}  // namespace

// Inlined, it lets g++ 12 warn of indices that the schema does not hold.
[[gnu::noinline]] const reflection::Schema& Schema() {
  return *reflection::GetSchema(schema::ModelBinarySchema::data());
}

OptionTable::OptionTable(std::string_view name) {
  if (name.empty()) return;
  using Member = std::pair<const reflection::EnumVal*, bool>;  // And whether of the second union.
  static const auto kMembers = [] {
    absl::flat_hash_map<std::string_view, Member, StringHash> members;
    for (const bool second : {false, true}) {
      const std::string tables = Cat("graft.tflite.schema.BuiltinOptions", second ? "2" : "");
      for (const reflection::EnumVal* member :
           *Schema().enums()->LookupByKey(tables.c_str())->values()) {
        members.try_emplace(Text(member->name()), member, second);
      }
    }
    return members;
  }();
  const auto found = kMembers.find(Cat(name, "Options"));
  if (found == kMembers.end()) return;
  const auto [member, second] = found->second;
  const auto& fields = *Schema().objects()->Get(member->union_type()->index())->fields();
  fields_.assign(fields.begin(), fields.end());
  tag_ = static_cast<uint8_t>(member->value());
  in_second_union_ = second;
}

bool OptionTable::has_field(std::string_view name) const {
  return std::ranges::any_of(fields_, [&](const Field* field) { return NameOf(*field) == name; });
}

Attrs OptionTable::Defaults() const {
  Attrs defaults;
  for (const Field* field : fields_) {
    if (!IsScalar(*field) || NamesGraphs(*field)) continue;
    defaults.Set(NameOf(*field), *WithStoredType(*field, [&]<typename T>(T) {
                   return FromStored(*field, DefaultOf<T>(*field));
                 }));
  }
  return defaults;
}

absl::StatusOr<Attrs> OptionTable::Read(const flatbuffers::Table* table) const {
  Attrs attrs;
  for (const Field* field : fields_) {
    const bool is_default = table != nullptr && !table->CheckField(field->offset());
    if (is_default && !NamesGraphs(*field)) continue;
    GRAFT_ASSIGN_OR_RETURN(Attr value, ReadField(*field, table));
    if (!value.is_none()) attrs.Set(NameOf(*field), std::move(value));
  }
  return attrs;
}

absl::StatusOr<flatbuffers::Offset<void>> OptionTable::Write(const Attrs& attrs,
                                                             FlatBufferBuilder& builder) const {
  // What a table points to is built before it.
  std::vector<std::pair<const Field*, flatbuffers::Offset<void>>> vectors;
  for (const Field* field : fields_) {
    const Attr& attr = attrs[NameOf(*field)];
    if (IsScalar(*field) || attr.is_none()) continue;
    GRAFT_ASSIGN_OR_RETURN(const flatbuffers::uoffset_t vector, WriteVector(*field, attr, builder));
    vectors.emplace_back(field, vector);
  }
  const flatbuffers::uoffset_t start = builder.StartTable();
  for (const auto& [field, vector] : vectors) builder.AddOffset(field->offset(), vector);
  absl::Status status;
  for (const Field* field : fields_) {
    const Attr& attr = attrs[NameOf(*field)];
    if (!IsScalar(*field) || (attr.is_none() && !NamesGraphs(*field))) continue;
    status.Update(WithStoredType(*field, [&]<typename T>(T) -> absl::Status {
      GRAFT_ASSIGN_OR_RETURN(const T value, ToStored<T>(*field, attr));
      builder.AddElement<T>(field->offset(), value, DefaultOf<T>(*field));
      return absl::OkStatus();
    }));
  }
  const flatbuffers::Offset<void> table(builder.EndTable(start));
  GRAFT_RETURN_IF_ERROR(status);
  return table;
}

}  // namespace graft::tflite
