#include "lib/tflite/output_file.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "graft/ir/status.h"
#include "lib/support/strings.h"

namespace graft::tflite {
namespace {

constexpr size_t kAlignment = 16;
// Converters align custom options as their kernels need, and the file does not say how.
constexpr size_t kOptionsAlignment = 128;
// XNNPACK reads this far beyond the end of a tensor, which must not be beyond the mapped file.
constexpr size_t kEndPadding = 16;
constexpr size_t kMaxBuilderBytes = size_t{1} << 30U;
// Smaller custom options stay in the flatbuffer, where every runtime finds them.
constexpr size_t kLargeOptions = 4096;

// Whether the shorter of the two is how the longer starts.
bool StartAlike(std::span<const std::byte> a, std::span<const std::byte> b) {
  const size_t size = std::min(a.size(), b.size());
  return size > 0 && (a.data() == b.data() || std::memcmp(a.data(), b.data(), size) == 0);
}

}  // namespace

absl::Status OutputFile::CheckRoom(size_t bytes) const {
  if (builder_.GetSize() + bytes <= kMaxBuilderBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError("apart from its weights, the model is beyond the 1 GB limit");
}

uint32_t OutputFile::AddBuffer(const Tensor& data, bool is_outside) {
  buffers_.push_back({data, is_outside && !data.bytes().empty()});
  return buffers_.size();
}

uint32_t OutputFile::AddSharedWeights(const Tensor& data, int64_t group) {
  const std::span<const std::byte> bytes = data.bytes();
  if (bytes.empty()) return AddOwnWeights(data);
  uint32_t& index = weights_by_address_[bytes.data()];
  if (index == 0 && group != 0) {
    const uint32_t known = weights_by_group_[group];
    if (known != 0 && StartAlike(buffers_[known - 1].data.bytes(), bytes)) index = known;
  }
  // Sharing with a longer tensor of the group may have changed what the buffer holds further on.
  if (index == 0 || !StartAlike(buffers_[index - 1].data.bytes(), bytes)) {
    index = AddOwnWeights(data);
  }
  if (group != 0 && weights_by_group_[group] == 0) weights_by_group_[group] = index;
  if (Tensor& held = buffers_[index - 1].data; held.bytes().size() < bytes.size()) held = data;
  return index;
}

uint32_t OutputFile::AddOwnWeights(const Tensor& data) { return AddBuffer(data, weights_outside_); }

uint32_t OutputFile::AddMetadata(const Tensor& data) {
  if (data.bytes().empty()) return AddBuffer(data, false);
  uint32_t& index = metadata_by_address_[{data.bytes().data(), data.bytes().size()}];
  if (index == 0) index = AddBuffer(data, false);
  return index;
}

void OutputFile::AddBlock(std::span<const std::byte> bytes, bool is_outside,
                          flatbuffers::voffset_t vector, flatbuffers::voffset_t offset,
                          flatbuffers::voffset_t size) {
  // `Finish` puts the block's place where the 1 is.
  if (is_outside) {
    builder_.AddElement<uint64_t>(size, bytes.size(), 0);
    builder_.AddElement<uint64_t>(offset, 1, 0);
  } else {
    builder_.AddElement<uint32_t>(vector, 1, 0);
  }
  blocks_.push_back({bytes, is_outside, builder_.GetSize()});
}

void OutputFile::AddCustomOptions(std::span<const std::byte> options) {
  AddBlock(options, weights_outside_ && options.size() >= kLargeOptions,
           schema::Operator::VT_CUSTOM_OPTIONS, schema::Operator::VT_LARGE_CUSTOM_OPTIONS_OFFSET,
           schema::Operator::VT_LARGE_CUSTOM_OPTIONS_SIZE);
  blocks_.back().is_options = true;
}

flatbuffers::Offset<flatbuffers::Vector<flatbuffers::Offset<schema::Buffer>>>
OutputFile::CreateBuffers() {
  std::vector<flatbuffers::Offset<schema::Buffer>> tables = {schema::CreateBuffer(builder_)};
  for (const Buffer& buffer : buffers_) {
    const flatbuffers::uoffset_t start = builder_.StartTable();
    AddBlock(buffer.data.bytes(), buffer.is_outside, schema::Buffer::VT_DATA,
             schema::Buffer::VT_OFFSET, schema::Buffer::VT_SIZE);
    tables.emplace_back(builder_.EndTable(start));
  }
  return builder_.CreateVector(tables);
}

bool OutputFile::Finish(flatbuffers::Offset<schema::Model> model) {
  schema::FinishModelBuffer(builder_, model);
  std::ranges::sort(blocks_, {}, [](const Block& b) { return std::pair(b.is_outside, b.field); });
  size_ = builder_.GetSize();
  for (Block& block : blocks_) {
    // A vector starts with its length.
    const size_t header = block.is_outside ? 0 : sizeof(uint32_t);
    const size_t alignment = block.is_options ? kOptionsAlignment : kAlignment;
    block.position = (size_ + header + alignment - 1) / alignment * alignment;
    size_ = block.position + block.bytes.size();
    const size_t field = builder_.GetSize() - block.field;
    uint8_t* const place = builder_.GetBufferPointer() + field;
    if (block.is_outside) {
      flatbuffers::WriteScalar<uint64_t>(place, block.position);
    } else if (size_ + kEndPadding < FLATBUFFERS_MAX_BUFFER_SIZE) {
      flatbuffers::WriteScalar<uint32_t>(place, block.position - header - field);
    } else {
      return false;
    }
  }
  size_ += kEndPadding;
  return true;
}

absl::Status OutputFile::WriteTo(const Sink& sink) const {
  GRAFT_RETURN_IF_ERROR(
      sink(std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize()))));
  uint64_t written = builder_.GetSize();
  for (const Block& block : blocks_) {
    std::array<std::byte, kOptionsAlignment + kAlignment> lead = {};
    if (!block.is_outside) {
      const auto length = static_cast<uint32_t>(block.bytes.size());
      std::memcpy(&lead[lead.size() - sizeof(length)], &length, sizeof(length));
    }
    GRAFT_RETURN_IF_ERROR(sink(std::span(lead).last(block.position - written)));
    GRAFT_RETURN_IF_ERROR(sink(block.bytes));
    written = block.position + block.bytes.size();
  }
  return sink(std::array<std::byte, kEndPadding>{});
}

}  // namespace graft::tflite
