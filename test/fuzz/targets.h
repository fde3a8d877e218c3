// What the fuzzers do with an input: read it, and if that works, take it through the passes and the
// writers. A target aborts if Graft breaks one of its own promises on the way.

#ifndef GRAFT_TEST_FUZZ_TARGETS_H_
#define GRAFT_TEST_FUZZ_TARGETS_H_

#include <string_view>

namespace graft::fuzz {

// Each gives whether the reader took the input.
bool Tflite(std::string_view input);
bool Onnx(std::string_view input);
bool Text(std::string_view input);
bool Relay(std::string_view input);
bool Params(std::string_view input);

}  // namespace graft::fuzz

#endif  // GRAFT_TEST_FUZZ_TARGETS_H_
