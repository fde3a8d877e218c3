#include "lib/check/samples.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/status/statusor.h"
#include "graft/eval/compare.h"
#include "graft/eval/evaluator.h"
#include "graft/ir/analysis.h"
#include "graft/ir/module.h"
#include "graft/ir/status.h"

namespace graft::patterns {
namespace {

constexpr int64_t kMaxSampleBytes = int64_t{2} << 30;
constexpr eval::Limits kLimits = {.max_result_bytes = int64_t{1} << 28, .max_graph_calls = 10'000};

int64_t BytesOf(const Sample& sample) {
  int64_t bytes = 0;
  for (const Tensor& tensor : sample.tensors) bytes += static_cast<int64_t>(tensor.bytes().size());
  return bytes;
}

// Appends a tensor per magnitude to each of `results`. A null operand is absent.
absl::Status Run(Node node, const std::vector<const Sample*>& operands,
                 std::vector<Sample>& results) {
  if (HasEffects(node)) return absl::UnimplementedError("it has effects");
  for (size_t run = 0; run < kSampleMagnitudes.size(); ++run) {
    std::vector<Tensor> data;
    for (const Sample* operand : operands) {
      if (operand != nullptr && operand->tensors.empty())
        return absl::UnimplementedError("no data");
      data.push_back(operand == nullptr ? Tensor() : operand->tensors[run]);
    }
    GRAFT_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors, eval::Evaluate(node, data, kLimits));
    for (int i = 0; i < node.num_results(); ++i) results[i].tensors.push_back(tensors[i]);
  }
  return absl::OkStatus();
}

}  // namespace

void Samples::FollowInputs(const Graph& graph) {
  if (std::ranges::equal(input_types_, graph.inputs(), {}, {}, &Value::type)) return;
  Clear();
  for (const Value input : graph.inputs()) input_types_.push_back(input.type());
}

void Samples::Clear() {
  input_types_.clear();
  entries_.clear();
  bytes_ = 0;
}

const Sample* Samples::Find(Value value) const {
  const bool is_known =
      value && value.id() < entries_.size() && entries_[value.id()].value == value;
  return is_known ? &entries_[value.id()].sample : nullptr;
}

void Samples::Store(Value value, Sample sample) {
  if (value.id() >= entries_.size()) entries_.resize(value.id() + 1);
  bytes_ += BytesOf(sample) - BytesOf(entries_[value.id()].sample);
  entries_[value.id()] = {value, std::move(sample)};
}

void Samples::Forget(Value value) {
  if (Find(value) == nullptr) return;
  Store(value, {});
  entries_[value.id()].value = Value();
}

void Samples::ForgetUsersOf(Value value) {
  std::vector<Value> pending = {value};
  while (!pending.empty()) {
    const Value next = pending.back();
    pending.pop_back();
    for (const Use use : next.uses()) {
      for (const Value result : use.user.results()) {
        if (Find(result) == nullptr) continue;
        Forget(result);
        pending.push_back(result);
      }
    }
  }
}

Sample Samples::Get(Value value) {
  std::vector<Value> pending = {value};
  while (!pending.empty()) {
    const Value next = pending.back();
    const size_t waiting = pending.size();
    if (Find(next) == nullptr) {
      for (const Value operand : next.node().operands()) {
        if (operand && Find(operand) == nullptr) pending.push_back(operand);
      }
      if (pending.size() > waiting) continue;
      Compute(next.node());
    }
    pending.pop_back();
  }
  return *Find(value);
}

Sample Samples::Seeded(Value value) {
  const Attr& stored = value.annotations()[kStoredShape];
  const Type type =
      stored.is_none() ? value.type() : value.type().WithShape(Shape(stored.as_ints()));
  Sample sample;
  for (const double magnitude : kSampleMagnitudes) {
    absl::StatusOr<Tensor> tensor = eval::SeededTensor(type, ++next_seed_, magnitude);
    if (!tensor.ok() || bytes_ > kMaxSampleBytes) return {};
    sample.tensors.push_back(*std::move(tensor));
  }
  return sample;
}

Sample Samples::OfInput(Value input) {
  if (const Attr& given = input.annotations()[kDefaultValue]; given.kind() == Attr::Kind::kTensor)
    return {std::vector<Tensor>(kSampleMagnitudes.size(), given.as_tensor())};
  Sample sample = Seeded(input);
  // A rule may know from the callers what seeded data would contradict.
  const Module* module = input.graph().module();
  const bool is_inner = module != nullptr && !module->is_exported(input.graph());
  if (is_inner && (!IsFloat(input.dtype()) || !input.shape().is_static()) &&
      !input.type().is_quantized())
    sample.stand_ins = {++next_seed_};
  return sample;
}

void Samples::Compute(Node node) {
  if (const Tensor* constant = node.result().constant()) {
    Store(node, {std::vector<Tensor>(kSampleMagnitudes.size(), *constant)});
    return;
  }
  if (node.result().is_input()) {
    Store(node, OfInput(node));
    return;
  }

  std::vector<const Sample*> operands;
  std::vector<uint64_t> stand_ins;
  for (const Value operand : node.operands()) {
    operands.push_back(Find(operand));
    if (!operand) continue;
    std::vector<uint64_t> both;
    std::ranges::set_union(stand_ins, operands.back()->stand_ins, std::back_inserter(both));
    stand_ins = std::move(both);
  }
  std::vector<Sample> results(node.num_results(), {.stand_ins = stand_ins});
  const absl::Status status = node.is_operator() && bytes_ <= kMaxSampleBytes
                                  ? Run(node, operands, results)
                                  : absl::UnimplementedError("there is no data, or no room for it");
  for (int i = 0; i < node.num_results(); ++i) {
    if (!status.ok()) results[i] = {Seeded(node.result(i)).tensors, status, {++next_seed_}};
    // A sibling of the wanted result keeps the data that its users were computed from.
    if (Find(node.result(i)) == nullptr) Store(node.result(i), std::move(results[i]));
  }
}

}  // namespace graft::patterns
