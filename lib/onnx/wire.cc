#include "lib/onnx/wire.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "graft/ir/status.h"
#include "lib/support/strings.h"
#include "protozero/buffer_string.hpp"
#include "protozero/varint.hpp"

namespace graft::onnx {

bool Fields::Next() try {
  const char* const start = reader_.data().data();
  if (!status_.ok() || !reader_.next()) return false;
  tag_ = reader_.tag_and_type();
  const char* content = reader_.data().data();
  if (reader_.wire_type() == protozero::pbf_wire_type::varint) {
    number_ = reader_.get_int64();
  } else if (reader_.wire_type() == protozero::pbf_wire_type::length_delimited) {
    content = reader_.get_view().data();
  } else {
    reader_.skip();
  }
  bytes_ = {content, reader_.data().data()};
  whole_ = {start, reader_.data().data()};
  return true;
} catch (const protozero::exception& error) {
  Fail(error);
  return false;
}

void Fields::AppendNumbers(std::vector<int64_t>& numbers) try {
  const char* const end = bytes_.data() + bytes_.size();
  for (const char* at = bytes_.data(); at != end;) {
    numbers.push_back(static_cast<int64_t>(protozero::decode_varint(&at, end)));
  }
} catch (const protozero::exception& error) {
  Fail(error);
}

void Fields::Fail(const std::exception& error) {
  const bool is_short = std::string_view(error.what()).starts_with("end of buffer");
  status_ =
      Invalid(is_short ? "the file is cut off or damaged: a field passes the end of its message"
                       : "the file is damaged: a field has no valid encoding");
}

std::string_view FindBytes(std::string_view message, Tag tag) {
  std::string_view found;
  for (Fields fields(message); fields.Next();) {
    if (fields.tag() == tag) found = fields.bytes();
  }
  return found;
}

void Message::AddHeader(Tag tag, uint64_t number) {
  protozero::add_varint_to_buffer(&own_, tag);
  protozero::add_varint_to_buffer(&own_, number);
}

Message& Message::Add(Tag tag, int64_t number) {
  AddHeader(tag, number);
  return *this;
}

Message& Message::Add(Tag tag, std::string_view bytes) {
  AddHeader(tag, bytes.size());
  return Append(bytes);
}

Message& Message::Add(Tag tag, const Message& nested) {
  AddHeader(tag, nested.size());
  return Append(nested);
}

Message& Message::AddFloat(Tag tag, double number) {
  const auto narrow = static_cast<float>(number);
  protozero::add_varint_to_buffer(&own_, tag);
  return Append(AsText(std::as_bytes(std::span(&narrow, 1))));
}

Message& Message::AddData(Tag tag, const Tensor& tensor) {
  constexpr size_t kMostCopied = 256;
  if (tensor.bytes().size() <= kMostCopied) return Add(tag, AsText(tensor.bytes()));
  AddHeader(tag, tensor.bytes().size());
  loans_.emplace_back(own_.size(), tensor);
  lent_ += std::ssize(tensor.bytes());
  return *this;
}

Message& Message::Append(std::string_view fields) {
  own_ += fields;
  return *this;
}

Message& Message::Append(const Message& fields) {
  for (const auto& [place, tensor] : fields.loans_)
    loans_.emplace_back(own_.size() + place, tensor);
  lent_ += fields.lent_;
  return Append(fields.own_);
}

void Message::AppendTo(std::string& text) const {
  text.reserve(text.size() + size());
  Drain([&](std::span<const std::byte> bytes) {
    return text += AsText(bytes), absl::OkStatus();
  }).IgnoreError();
}

absl::Status Message::Drain(const Sink& sink) const {
  size_t done = 0;
  for (const auto& [place, tensor] : loans_) {
    GRAFT_RETURN_IF_ERROR(sink(AsBytes(own_).subspan(done, place - done)));
    GRAFT_RETURN_IF_ERROR(sink(tensor.bytes()));
    done = place;
  }
  return sink(AsBytes(own_).subspan(done));
}

}  // namespace graft::onnx
