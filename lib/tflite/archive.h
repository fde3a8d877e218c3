// The zip archive of associated files, such as labels, that may follow a model.
//
// Its offsets count from the start of the model file, so they change whenever the model's size
// does.

#ifndef GRAFT_LIB_TFLITE_ARCHIVE_H_
#define GRAFT_LIB_TFLITE_ARCHIVE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace graft::tflite {

struct Archive {
  // Where it started in the bytes that were searched; their size if there is none.
  size_t start = 0;
  std::string bytes;
};

// Finds the archive that `bytes` end with, and gives it the offsets for a place `position` bytes
// into a file. With 0 it is a zip file of its own.
absl::StatusOr<Archive> MoveArchive(std::span<const std::byte> bytes, uint64_t position);

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_ARCHIVE_H_
