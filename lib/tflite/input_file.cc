#include "lib/tflite/input_file.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "flatbuffers/reflection.h"
#include "graft/ir/status.h"
#include "graft/tflite/tflite.h"
#include "lib/support/strings.h"
#include "lib/tflite/options.h"

namespace graft::tflite {
namespace {

using flatbuffers::ReadScalar;
using flatbuffers::Table;
using flatbuffers::voffset_t;

// Reading may copy this many times the file's size, and then some.
constexpr size_t kMaxExpansion = 16;
constexpr size_t kFreeBytes = size_t{16} << 20U;

std::string_view ShortName(const flatbuffers::String* qualified) {
  return Text(qualified).substr(Text(qualified).rfind('.') + 1);
}

// A field that points at something.
struct Pointer {
  voffset_t slot = 0;
  // Of a string or a vector; 0 for a table or a union.
  size_t element_size = 0;
  // The table that the field, or each of its elements, is.
  int object = -1;
  // Of a union: its members, and the table for each tag, which count up from 0 for none.
  const reflection::Enum* members = nullptr;
  std::vector<int> tables = {};
};

// For each of the schema's tables, in the order of their slots.
std::vector<std::vector<Pointer>> PointersByObject() {
  std::vector<std::vector<Pointer>> all;
  for (const reflection::Object* object : *Schema().objects()) {
    std::vector<Pointer>& pointers = all.emplace_back();
    for (const reflection::Field* field : *object->fields()) {
      const reflection::Type& type = *field->type();
      if (flatbuffers::IsScalar(type.base_type())) continue;
      Pointer& pointer = pointers.emplace_back(Pointer{.slot = field->offset()});
      if (type.base_type() == reflection::String) pointer.element_size = 1;
      if (type.base_type() == reflection::Union) {
        pointer.members = Schema().enums()->Get(type.index());
        for (const reflection::EnumVal* member : *pointer.members->values()) {
          pointer.tables.push_back(member->value() == 0 ? -1 : member->union_type()->index());
        }
      }
      if (type.base_type() == reflection::Vector) {
        pointer.element_size = flatbuffers::GetTypeSize(type.element());
      }
      if (type.base_type() == reflection::Obj || type.element() == reflection::Obj) {
        pointer.object = type.index();
      }
    }
    std::ranges::sort(pointers, {}, &Pointer::slot);
  }
  return all;
}

absl::Status RefuseNewFields(const Table& table, const reflection::Object& object) {
  const size_t slots = ReadScalar<voffset_t>(table.GetVTable()) / sizeof(voffset_t);
  // The first two slots hold sizes.
  for (size_t slot = object.fields()->size() + 2; slot < slots; ++slot) {
    if (!table.CheckField(slot * sizeof(voffset_t))) continue;
    return Unimplemented("field ", slot - 2, " of the table ", ShortName(object.name()),
                         " is newer than this reader, and would be lost");
  }
  return absl::OkStatus();
}

absl::Status UnknownMember(int tag, const reflection::Enum& members) {
  return Unimplemented("table ", tag, " of the union ", ShortName(members.name()),
                       " is newer than this reader, and would be lost");
}

// Flattened, each of the generated checks works on constants.
[[gnu::flatten]] bool Verifies(std::span<const std::byte> bytes) {
  // A table takes at least the offset that points to it.
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(),
                                 /*max_depth=*/64, /*max_tables=*/bytes.size() / sizeof(uint32_t));
  return schema::VerifyModelBuffer(verifier);
}

}  // namespace

bool IsModel(std::span<const std::byte> file) {
  return file.size() >= 8 && schema::ModelBufferHasIdentifier(file.data());
}

absl::StatusOr<InputFile> InputFile::Open(std::span<const std::byte> bytes,
                                          std::shared_ptr<const void> owner) {
  if (!IsModel(bytes)) return Invalid("not a .tflite file: it lacks the identifier TFL3");
  if (reinterpret_cast<uintptr_t>(bytes.data()) % alignof(uint64_t) != 0) {
    auto copy = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
    bytes = *copy;
    owner = std::move(copy);
  }
  const size_t size = std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  if (!Verifies(bytes.first(size))) {
    return Invalid("the file is cut short or damaged: its flatbuffer does not verify");
  }
  InputFile file;
  file.bytes_ = bytes;
  file.owner_ = std::move(owner);
  if (file.model().version() != kSchemaVersion) {
    return Unimplemented("the model has schema version ", file.model().version(), ", not ",
                         kSchemaVersion);
  }
  GRAFT_RETURN_IF_ERROR(file.CheckTables());
  GRAFT_RETURN_IF_ERROR(file.FindBuffers());
  return file;
}

// The verifier lets unknown fields and unknown members of unions pass.
absl::Status InputFile::CheckTables() {
  const auto& objects = *Schema().objects();
  const std::vector<std::vector<Pointer>> pointers = PointersByObject();
  std::vector<size_t> known_sizes;
  for (const reflection::Object* object : objects) {
    known_sizes.push_back((object->fields()->size() + 2) * sizeof(voffset_t));
  }
  const auto root = std::find(objects.begin(), objects.end(), Schema().root_table());
  std::vector<std::pair<const Table*, int>> pending = {
      {flatbuffers::GetRoot<Table>(bytes_.data()), root - objects.begin()}};
  while (!pending.empty()) {
    const auto [table, object] = pending.back();
    pending.pop_back();
    const size_t vtable_size = ReadScalar<voffset_t>(table->GetVTable());
    if (vtable_size < 2 * sizeof(voffset_t))
      return Invalid("the file is damaged: a table is empty");
    if (vtable_size > known_sizes[object]) {
      GRAFT_RETURN_IF_ERROR(RefuseNewFields(*table, *objects[object]));
    }
    size_t size = vtable_size;
    const uint8_t* const vtable = table->GetVTable();
    const auto* const start = reinterpret_cast<const uint8_t*>(table);
    const uint8_t* end = std::max(vtable + vtable_size, start + ReadScalar<voffset_t>(vtable + 2));

    for (const Pointer& field : pointers[object]) {
      // The tag of a union has the slot before.
      if (field.slot > vtable_size + 1) break;
      int child = field.object;
      if (field.members != nullptr) {
        const auto tag = table->GetField<uint8_t>(field.slot - sizeof(voffset_t), 0);
        if (tag >= field.tables.size()) return UnknownMember(tag, *field.members);
        child = field.tables[tag];
      }
      const auto* target = table->GetPointer<const uint8_t*>(field.slot);
      if (target == nullptr) continue;
      if (field.element_size == 0) {
        if (child >= 0) pending.emplace_back(reinterpret_cast<const Table*>(target), child);
        continue;
      }
      using Vector = flatbuffers::Vector<flatbuffers::Offset<Table>>;
      const auto& vector = *reinterpret_cast<const Vector*>(target);
      end = std::max(end, vector.Data() + (vector.size() * field.element_size));
      size += vector.size() * field.element_size;
      if (child < 0) continue;
      for (const Table* element : vector) pending.emplace_back(element, child);
    }
    Reach(end, 0);
    GRAFT_RETURN_IF_ERROR(Spend(size));
  }
  return absl::OkStatus();
}

absl::Status InputFile::FindBuffers() {
  for (const schema::Buffer* buffer : Items(model().buffers())) {
    Data& data = buffers_.emplace_back();
    if (buffer->data() != nullptr) data.bytes = Bytes(buffer->data());
    // An offset of 1 is the converter's placeholder.
    if (Items(buffer->data()).size() > 0 || buffer->offset() <= 1) continue;
    const auto outside = Outside(buffer->offset(), buffer->size());
    if (!outside.ok()) return Within(outside.status(), "buffer ", buffers_.size() - 1);
    data.bytes = *outside;
  }
  for (const schema::SubGraph* subgraph : Items(model().subgraphs())) {
    for (const schema::Tensor* tensor : Items(subgraph->tensors())) {
      if (tensor->buffer() < buffers_.size()) ++buffers_[tensor->buffer()].tensors;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> InputFile::BufferSize(uint32_t index) const {
  if (index == 0) return 0;
  if (index >= buffers_.size()) return Invalid("there is no buffer ", index);
  return buffers_[index].bytes ? buffers_[index].bytes->size() : 0;
}

absl::StatusOr<std::optional<Tensor>> InputFile::Buffer(uint32_t index) const {
  GRAFT_RETURN_IF_ERROR(BufferSize(index).status());
  if (index == 0) return std::optional<Tensor>();
  const Data& data = buffers_[index];
  if (!data.bytes) return std::optional<Tensor>();
  return std::optional(Tensor::View(Type(DType::kUInt8, {std::ssize(*data.bytes)}), *data.bytes,
                                    data.aligned_copy ? data.aligned_copy : owner_));
}

Tensor InputFile::View(uint32_t index, size_t size, const Type& type) {
  Data& data = buffers_[index];
  // A tensor would copy such bytes itself, but then once for each tensor that shares them.
  const size_t alignment = std::clamp(BitWidth(type.dtype()) / 8, 1, 8);
  if (reinterpret_cast<uintptr_t>(data.bytes->data()) % alignment != 0) {
    auto copy =
        std::make_shared<const std::vector<std::byte>>(data.bytes->begin(), data.bytes->end());
    data.bytes = *copy;
    data.aligned_copy = std::move(copy);
  }
  return Tensor::View(type, data.bytes->first(size),
                      data.aligned_copy ? data.aligned_copy : owner_);
}

absl::StatusOr<std::span<const std::byte>> InputFile::Outside(uint64_t offset, uint64_t size) {
  if (offset > bytes_.size() || size > bytes_.size() - offset) {
    return Invalid("the file is cut short or damaged: ", size, " bytes at offset ", offset,
                   " lie beyond its end");
  }
  GRAFT_RETURN_IF_ERROR(Spend(size));
  has_data_outside_ = true;
  Reach(bytes_.data() + offset, size);
  return bytes_.subspan(offset, size);
}

absl::Status InputFile::Spend(size_t bytes) {
  spent_ += bytes;
  if (spent_ <= (kMaxExpansion * bytes_.size()) + kFreeBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      Cat("the file refers to its own parts so often that it would "
          "expand beyond the limit of ",
          kMaxExpansion, " times its size"));
}

void InputFile::Reach(const void* start, size_t size) {
  const size_t end = (static_cast<const std::byte*>(start) - bytes_.data()) + size;
  extent_ = std::clamp(end, extent_, bytes_.size());
}

}  // namespace graft::tflite
