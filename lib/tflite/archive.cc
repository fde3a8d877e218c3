#include "lib/tflite/archive.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <string_view>
#include <vector>

#include "lib/support/strings.h"

namespace graft::tflite {
namespace {

constexpr std::string_view kFileMark = "PK\3\4";

// An entry of the central directory.
constexpr std::string_view kEntryMark = "PK\1\2";
constexpr size_t kEntryLengths = 28;  // Of the name, the extra field and the comment.
constexpr size_t kEntryFileOffset = 42;
constexpr size_t kEntrySize = 46;

// The record after the central directory.
constexpr std::string_view kEndMark = "PK\5\6";
constexpr size_t kEndDirectorySize = 12;
constexpr size_t kEndDirectoryOffset = 16;
constexpr size_t kEndSize = 22;

// The record before that one, in a Zip64 archive.
constexpr std::string_view kLocatorMark = "PK\6\7";
constexpr size_t kLocatorSize = 20;

template <typename T>
int64_t Load(std::string_view text, size_t at) {
  T value = 0;
  std::memcpy(&value, &text[at], sizeof(T));
  return value;
}

absl::Status Damaged() {
  return Invalid("the zip archive after the model is cut short or damaged");
}

}  // namespace

absl::StatusOr<Archive> MoveArchive(std::span<const std::byte> bytes, uint64_t position) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const size_t end = text.size() < kEndSize ? std::string_view::npos
                                            : text.rfind(kEndMark, text.size() - kEndSize);
  if (end == std::string_view::npos) {
    if (text.find(kFileMark) != std::string_view::npos) return Damaged();
    return Archive{.start = text.size()};
  }
  if (end >= kLocatorSize && text.substr(end - kLocatorSize).starts_with(kLocatorMark)) {
    return Unimplemented("the zip archive after the model is a Zip64 one, which cannot be moved");
  }

  // The directory lies just before its end record, which tells what the stated offsets count from.
  const int64_t directory =
      static_cast<int64_t>(end) - Load<uint32_t>(text, end + kEndDirectorySize);
  if (directory < 0) return Damaged();
  const int64_t origin = directory - Load<uint32_t>(text, end + kEndDirectoryOffset);
  std::vector<size_t> offsets = {end + kEndDirectoryOffset};
  int64_t start = directory;
  for (size_t entry = directory; entry != end;) {
    if (entry + kEntrySize > end || !text.substr(entry).starts_with(kEntryMark)) return Damaged();
    offsets.push_back(entry + kEntryFileOffset);
    const int64_t file = origin + Load<uint32_t>(text, offsets.back());
    if (file < 0 || file >= directory || !text.substr(file).starts_with(kFileMark))
      return Damaged();
    start = std::min(start, file);
    const size_t lengths = entry + kEntryLengths;
    entry += kEntrySize + Load<uint16_t>(text, lengths) + Load<uint16_t>(text, lengths + 2) +
             Load<uint16_t>(text, lengths + 4);
  }

  Archive archive = {.start = static_cast<size_t>(start), .bytes = std::string(text.substr(start))};
  // Zip readers also accept offsets from the archive's own start, as they must for large files.
  if (position + archive.bytes.size() > std::numeric_limits<uint32_t>::max()) position = 0;
  for (const size_t at : offsets) {
    const auto moved = static_cast<uint32_t>(origin + Load<uint32_t>(text, at) - start + position);
    std::memcpy(&archive.bytes[at - start], &moved, sizeof(moved));
  }
  return archive;
}

}  // namespace graft::tflite
