// Real functions of quantized numbers, as the runtime's tables give them.

#ifndef GRAFT_LIB_TFLITE_OPS_LOOKUP_TABLES_H_
#define GRAFT_LIB_TFLITE_OPS_LOOKUP_TABLES_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace graft::tflite {

// A function from int16 to int16, in 512 straight pieces. `Real` is what the runtime builds it in.
template <typename Real>
class Int16Table {
 public:
  Int16Table(Real scale, int32_t zero, Real result_scale, absl::FunctionRef<Real(Real)> f) {
    const Real first = scale * (-32768 - zero);
    const Real last = scale * (32767 - zero);
    const Real step = (last - first) / kPieces;
    const Real gain = Real{65536} / ((result_scale * 32767) - (result_scale * -32768));
    for (int i = 0; i < kPieces; ++i) {
      // Each knot is moved by half of what the chord misses at its middle.
      const Real knot = std::round(f(first + (i * step)) * gain);
      const Real chord = std::round(((f(first + ((i + 1) * step)) * gain) + knot) / 2);
      const Real middle = std::round(f(first + (i * step) + (step / 2)) * gain);
      knots_[i] = Saturate(knot - std::round((chord - middle) / 2));
    }
    knots_[kPieces] = Saturate(std::round(f(last) * gain));
  }

  int16_t operator()(int64_t x) const {
    const int64_t offset = std::clamp<int64_t>(x, -32768, 32767) + 32768;
    const int16_t knot = knots_[offset / 128];
    const auto slope = static_cast<int16_t>(knots_[(offset / 128) + 1] - knot);
    return static_cast<int16_t>(knot + (((slope * (offset % 128)) + 64) >> 7));
  }

 private:
  static constexpr int kPieces = 512;

  // A knot is not a number where the function has overflowed.
  static int16_t Saturate(Real x) {
    return std::isnan(x) ? int16_t{0} : static_cast<int16_t>(std::clamp<Real>(x, -32768, 32767));
  }

  std::array<int16_t, kPieces + 1> knots_ = {};
};

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_OPS_LOOKUP_TABLES_H_
