// The metadata section: a table of objects, to which the text refers as meta[KEY][index].
//
// Constants, boxed values and a few attribute objects are decoded. Other objects cannot be, since a
// field does not say whether it holds a number or the position of another object. Those that the
// text needs are kept at their positions and written back.

#ifndef GRAFT_LIB_RELAY_METADATA_H_
#define GRAFT_LIB_RELAY_METADATA_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/attr.h"
#include "graft/ir/tensor.h"

namespace graft::relay {

struct MetaRef {
  std::string key;
  int64_t index = 0;
};
std::string ToString(const MetaRef& ref);

// The attribute object that TVM's parser must be told to build for `op`, or else nothing.
std::string_view UndeclaredAttrsType(std::string_view op);

class Metadata {
 public:
  struct Object {
    std::string type_key;
    std::string repr_str;
    std::string repr_b64;
    std::map<std::string, std::string, std::less<>> attrs;
    std::vector<std::string> keys;
    std::vector<int64_t> data;
  };

  // Ignores what follows the JSON object. On an error, `error_offset` is a place in `json`.
  static absl::StatusOr<Metadata> Parse(std::string_view json, size_t& error_offset);

  // Opaque, and of unknown type, if the data is missing.
  absl::StatusOr<Tensor> Constant(const MetaRef& ref) const;
  // A boxed number or string, or else the reference verbatim.
  Attr Value(const MetaRef& ref);
  // The fields of an attribute object, or else the reference verbatim under kAttrObject.
  Attrs AttrSet(const MetaRef& ref);
  // A section with the objects behind the verbatim references so far; empty if there are none.
  std::string Kept() const;

  // Lists `constants` under kConstantKey. An opaque one leaves a gap.
  absl::Status AddConstants(std::span<const Tensor> constants);
  std::string ToJson() const;

 private:
  const Object* At(int64_t position) const;
  const Object* Find(const MetaRef& ref) const;
  int64_t Add(Object object);
  Attr Keep(const MetaRef& ref);

  std::vector<Object> objects_ = {Object()};  // The first stands for null.
  std::map<std::string, int64_t> lists_;      // The root map, which is not among the objects.
  std::vector<std::string> arrays_;           // In base64.
  std::string version_ = "0.19.0";
  std::set<std::string> kept_keys_;
};

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_METADATA_H_
