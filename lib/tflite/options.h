// Option tables as attributes, by reflection over the schema.

#ifndef GRAFT_LIB_TFLITE_OPTIONS_H_
#define GRAFT_LIB_TFLITE_OPTIONS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flatbuffers/flatbuffers.h"
#include "flatbuffers/reflection_generated.h"
#include "graft/ir/attr.h"

namespace graft::tflite {

// The schema, as data.
const reflection::Schema& Schema();

class OptionTable {
 public:
  // `name` is that of the table, less "Options". An empty one stands for no table.
  explicit OptionTable(std::string_view name);

  // The table's tag in its union, or 0 for no table.
  uint8_t tag() const { return tag_; }
  bool in_second_union() const { return in_second_union_; }
  bool has_field(std::string_view name) const;

  // Of scalars. Vectors, strings and graphs have none.
  Attrs Defaults() const;
  // For a null table these are the zeros that the runtime then uses, and not the defaults.
  absl::StatusOr<Attrs> Read(const flatbuffers::Table* table) const;
  // Ignores attributes that are not fields.
  absl::StatusOr<flatbuffers::Offset<void>> Write(const Attrs& attrs,
                                                  flatbuffers::FlatBufferBuilder& builder) const;

 private:
  std::vector<const reflection::Field*> fields_;
  uint8_t tag_ = 0;
  bool in_second_union_ = false;
};

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_OPTIONS_H_
