// The values that flow through one graph on a few seeded inputs, computed on demand.

#ifndef GRAFT_LIB_CHECK_SAMPLES_H_
#define GRAFT_LIB_CHECK_SAMPLES_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "graft/ir/graph.h"
#include "graft/ir/node.h"
#include "graft/ir/tensor.h"

namespace graft::patterns {

// Of the seeded floats. The larger one reaches the bounds of activations.
inline constexpr std::array<double, 2> kSampleMagnitudes = {1, 16};

struct Sample {
  // One per magnitude, or none if not even seeded data can stand for the value.
  std::vector<Tensor> tensors;
  // Why the evaluator did not give the value, if seeded data stands in for it.
  absl::Status failure;
  // Tells apart the stand-ins that the value was computed from. Sorted.
  std::vector<uint64_t> stand_ins;
};

class Samples {
 public:
  explicit Samples(uint64_t seed) : next_seed_(seed) {}

  // Starts afresh if the types of the graph's inputs have changed.
  void FollowInputs(const Graph& graph);
  Sample Get(Value value);
  // Drops the sample of `value` alone, or of all that is computed from it.
  void Forget(Value value);
  void ForgetUsersOf(Value value);
  void Clear();

 private:
  struct Entry {
    Value value;
    Sample sample;
  };

  const Sample* Find(Value value) const;
  void Store(Value value, Sample sample);
  Sample OfInput(Value input);
  void Compute(Node node);
  Sample Seeded(Value value);

  std::vector<Type> input_types_;
  std::vector<Entry> entries_;  // By the value's id.
  int64_t bytes_ = 0;
  uint64_t next_seed_;
};

}  // namespace graft::patterns

#endif  // GRAFT_LIB_CHECK_SAMPLES_H_
