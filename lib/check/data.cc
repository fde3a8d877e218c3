#include "lib/check/data.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "graft/eval/tensors.h"

namespace graft::internal {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The first element is always a special one, so that a counterexample can shrink to it.
double SeededNumber(const Type& type, uint64_t bits, Numbers numbers, bool is_first) {
  const DType dtype = type.dtype();
  const double unit = (static_cast<double>(bits >> 11U) * 0x1p-52) - 1;
  if (dtype == DType::kBool) return unit > 0;
  if (IsFloat(dtype)) {
    if (numbers < Numbers::kNan) return unit * (numbers == Numbers::kLarge ? 9 : 2);
    if (!is_first && bits % 4 != 0) return bits % 4 == 1 ? unit * 0 : unit;
    return numbers == Numbers::kNan ? NAN : std::copysign(kInfinity, unit);
  }
  const bool is_wide = numbers != Numbers::kSmall || (type.is_quantized() && BitWidth(dtype) <= 16);
  const double reach = is_wide ? std::ldexp(1, std::min(BitWidth(dtype), 26) - 1) : 4;
  return std::floor((unit + IsUnsigned(dtype)) * reach);
}

}  // namespace

Type AnyQuantized(Dice& dice, DType dtype) {
  // Round scales would give ties.
  constexpr std::array kScales = {0.0513F, 0.0513F, 0.1177F, 0.0311F};
  constexpr std::array kZeroPoints = {3, 3, -7, -128};
  const int64_t choice = dice.Choose(kScales.size());
  if (BitWidth(dtype) > 8)
    return {dtype, Shape::Unranked(), Quantization::PerTensor(kScales[choice] / 256, 0)};
  return {dtype, Shape::Unranked(),
          Quantization::PerTensor(kScales[choice],
                                  kZeroPoints[choice] + (IsUnsigned(dtype) ? 128 : 0))};
}

Type AnyElements(Dice& dice, bool may_be_quantized) {
  using enum DType;
  constexpr std::array kOthers = {kInt32, kInt8, kInt8,  kInt8,    kUInt8,  kUInt8,
                                  kInt16, kBool, kInt64, kFloat16, kFloat64};
  const bool is_other = dice.OneIn(3);
  const DType dtype = dice.Pick(kOthers);
  const bool is_plain =
      dice.OneIn(8) || !may_be_quantized || !IsInteger(dtype) || BitWidth(dtype) > 16;
  const Type quantized = AnyQuantized(dice, dtype);
  return is_other && !is_plain ? quantized : Type(is_other ? dtype : kFloat32, Shape::Unranked());
}

Shape AnyShape(Dice& dice, const Shape& wanted) {
  constexpr std::array kRanks = {1, 2, 2, 3, 3, 3, 4, 4, 4, 0, 5};
  constexpr std::array kSizes = {1, 2, 3, 1, 2, 4};
  const int rank = dice.Pick(kRanks);
  const bool is_empty = dice.OneIn(40);
  Dims dims = wanted.has_rank() ? wanted.dims() : Dims(rank, kDynamic);
  const int64_t empty_axis = dice.Choose(std::ssize(dims));
  // From the end, so that another rank keeps the inner sizes.
  for (int64_t axis = std::ssize(dims); axis-- > 0;) {
    const int64_t size = dice.Pick(kSizes);
    if (dims[axis] == kDynamic) dims[axis] = is_empty && axis == empty_axis ? 0 : size;
  }
  return dims;
}

Shape AnyPartner(Dice& dice, const Dims& shape) {
  Dims dims = shape;
  const int64_t manner = dice.Choose(8), axis = dice.Choose(std::ssize(dims));
  if (manner == 0 || manner == 1) return {};
  if (manner == 2 || manner == 3) return dims;
  if (manner == 4 || manner == 5) {  // Along one axis, mostly the last.
    if (manner == 5) dims.erase(dims.begin(), dims.begin() + axis);
    if (manner == 4 && !dims.empty()) dims = {dims.back()};
    std::fill(dims.begin() + !dims.empty(), dims.end(), 1);
    return dims;
  }
  for (int64_t& size : dims) size = !dice.OneIn(2) ? 1 : size == 1 && manner == 7 ? 2 : size;
  if (manner == 7 && dice.OneIn(2)) dims.insert(dims.begin(), 1 + dice.Choose(2));
  return dims;
}

Tensor Uniform(const Type& type, double number) {
  if (!type.is_quantized()) return Tensor::FromDoubles(type, {&number, 1});
  return eval::Quantize(Tensor::FromDoubles({DType::kFloat32, type.shape()}, {&number, 1}), type)
      .value_or(Tensor());
}

Tensor AnyConstant(Dice& dice, const Type& type) {
  constexpr std::array kNotable = {2.0, 0.0,   1.0,        -1.0,      0.0,   1.0,  0.5, 6.0,
                                   3.0, -0.25, -kInfinity, kInfinity, 1e-39, 3e38, 1e7};
  const double notable = dice.Pick(kNotable);
  const int64_t seed = dice.Choose(64);
  if (!dice.OneIn(type.shape().num_elements() == 1 ? 4 : 2)) return Uniform(type, notable);
  return SeededData(type, seed, Numbers::kSmall);
}

Tensor SeededData(const Type& type, uint64_t seed, Numbers numbers) {
  std::vector<double> all(type.shape().num_elements());
  for (size_t i = 0; i < all.size(); ++i)
    all[i] = SeededNumber(type, Mix(seed, i), numbers, i == 0);
  return Tensor::FromDoubles(type, all);
}

}  // namespace graft::internal
