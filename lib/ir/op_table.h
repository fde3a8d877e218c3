// The inside of a registry: operators by number.

#ifndef GRAFT_LIB_IR_OP_TABLE_H_
#define GRAFT_LIB_IR_OP_TABLE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graft/ir/op.h"
#include "lib/support/strings.h"

namespace graft {
namespace internal {

using OpId = uint16_t;

inline constexpr OpId kNoOp = 0;      // A free slot.
inline constexpr OpId kResultOp = 1;  // A result after a node's first.
inline constexpr OpId kInputOp = 2;
inline constexpr OpId kConstantOp = 3;
inline constexpr OpId kFirstOperator = 4;
// Operators that the registry lacks are numbered by each graph, from here.
inline constexpr OpId kFirstOpaqueOp = 0x8000;

struct DialectEntry;

// One meaning of an operator.
struct Reading {
  const MeaningId* id;
  std::shared_ptr<const void> meaning;
  std::span<const int> operands;
  uint64_t kinds;
};

// A definition, with what the rewriter's inner loops have worked out from it.
struct OpEntry : OpDef {
  OpEntry(size_t id, OpDef def);

  const Reading* Find(const MeaningId* meaning) const {
    for (const Reading& reading : readings) {
      if (reading.id == meaning) return &reading;
    }
    return nullptr;
  }

  OpId id;
  uint16_t record_flags = 0;
  std::vector<Reading> readings;
};

using OpIds = absl::flat_hash_map<std::string, OpId, StringHash, std::equal_to<>>;

}  // namespace internal

struct Registry::Table {
  std::vector<std::unique_ptr<internal::OpEntry>> ops;
  internal::OpIds ids;
  bool has_checks = false;
  absl::flat_hash_map<const internal::MeaningId*, std::vector<internal::OpId>> ops_by_meaning;
  std::vector<std::shared_ptr<internal::DialectEntry>> dialects;

  internal::OpId Find(std::string_view name) const {
    const auto found = ids.find(name);
    return found == ids.end() ? internal::kNoOp : found->second;
  }
};

}  // namespace graft

#endif  // GRAFT_LIB_IR_OP_TABLE_H_
