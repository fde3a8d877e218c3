// Limits that every reader enforces, set well above real models. They keep a small file from
// demanding much time, memory or stack.

#ifndef GRAFT_IR_LIMITS_H_
#define GRAFT_IR_LIMITS_H_

#include <cstdint>

#pragma GCC visibility push(default)
namespace graft {

inline constexpr int kMaxRank = 64;
// Of a tensor whose shape is static.
inline constexpr int64_t kMaxElements = int64_t{1} << 40;
// Of brackets in text, and of graphs that call graphs while they are evaluated.
inline constexpr int kMaxNesting = 100;

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_IR_LIMITS_H_
