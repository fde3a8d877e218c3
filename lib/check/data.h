// The types and numbers that generated graphs are made of.

#ifndef GRAFT_LIB_CHECK_DATA_H_
#define GRAFT_LIB_CHECK_DATA_H_

#include <cstdint>

#include "graft/ir/tensor.h"
#include "graft/ir/type.h"
#include "lib/check/choices.h"

namespace graft::internal {

Type AnyElements(Dice& dice, bool may_be_quantized);
Type AnyQuantized(Dice& dice, DType dtype);
// Fills in what is unknown with small sizes.
Shape AnyShape(Dice& dice, const Shape& wanted);
// A shape that broadcasts with `shape`, and may enlarge it.
Shape AnyPartner(Dice& dice, const Dims& shape);

// Every element stands for `number`, as nearly as the type allows.
Tensor Uniform(const Type& type, double number);
// Often uniform, with a number that rules look for or stumble over.
Tensor AnyConstant(Dice& dice, const Type& type);

enum class Numbers : uint8_t {
  kSmall,
  kLarge,     // Beyond the bounds of activations, and the range of narrow integers.
  kNan,       // With negative zero too.
  kInfinite,  // Likewise.
};
Tensor SeededData(const Type& type, uint64_t seed, Numbers numbers);

}  // namespace graft::internal

#endif  // GRAFT_LIB_CHECK_DATA_H_
