// libFuzzer's way into the target that GRAFT_FUZZ_TARGET names.

#include <cstddef>
#include <cstdint>

#include "test/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  graft::fuzz::GRAFT_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
}
