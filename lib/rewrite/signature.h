// The `types` of a target's form, parsed.

#ifndef GRAFT_LIB_REWRITE_SIGNATURE_H_
#define GRAFT_LIB_REWRITE_SIGNATURE_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "graft/ir/op.h"

namespace graft::internal {

class Signature {
 public:
  enum class Fit : uint8_t { kOtherTypes, kOtherQuantization, kFits };

  static absl::StatusOr<Signature> Parse(std::string_view text);
  // The elements of a call, spelled as a signature is.
  static std::string Of(const OpCall& call);

  Fit Match(const OpCall& call) const;

 private:
  enum class Bond : uint8_t { kFree, kElementType, kQuantization };
  struct Entry {
    // Bits by element type: without quantization, with one scale, and with several.
    std::array<uint32_t, 3> dtypes = {};
    bool may_be_absent = false;
    Bond bond = Bond::kFree;

    bool Add(std::string_view kind);
  };
  using Entries = absl::InlinedVector<Entry, 4>;

  Entries operands_;
  Entries results_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_SIGNATURE_H_
