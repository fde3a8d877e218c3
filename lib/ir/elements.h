// Reading and writing one element of any numeric type.

#ifndef GRAFT_LIB_IR_ELEMENTS_H_
#define GRAFT_LIB_IR_ELEMENTS_H_

#include <cstddef>
#include <cstdint>

#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft::internal {

inline bool HoldsInts(DType dtype) { return IsInteger(dtype) || dtype == DType::kBool; }
inline bool HoldsNumbers(DType dtype) { return HoldsInts(dtype) || IsFloat(dtype); }

// For types that hold integers. The upper half of u64 reads as negative.
int64_t LoadInt(DType dtype, const std::byte* data, size_t index);
// For types that hold numbers. Storing rounds to nearest and saturates integers, and needs the
// bytes to be zero beforehand.
double LoadNumber(DType dtype, const std::byte* data, size_t index);
void Store(DType dtype, std::byte* data, size_t index, int64_t number);
void Store(DType dtype, std::byte* data, size_t index, double number);

}  // namespace graft::internal
#pragma GCC visibility pop

#endif  // GRAFT_LIB_IR_ELEMENTS_H_
