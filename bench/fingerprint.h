// A number for a graph's structure, which both sides of a comparison work out in the same way.

#ifndef GRAFT_BENCH_FINGERPRINT_H_
#define GRAFT_BENCH_FINGERPRINT_H_

#include <cstdint>
#include <string_view>

namespace graft::bench {

// That of one value: add its operator's name, its activation, and then its operands' fingerprints.
class Fingerprint {
 public:
  void Add(uint32_t number) { value_ = ((value_ ^ number) * 16777619U) + (value_ >> 15U); }
  void Add(std::string_view text) {
    for (const char letter : text) Add(static_cast<uint32_t>(letter));
  }
  uint32_t value() const { return value_; }

 private:
  uint32_t value_ = 1;
};

}  // namespace graft::bench

#endif  // GRAFT_BENCH_FINGERPRINT_H_
