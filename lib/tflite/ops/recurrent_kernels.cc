// Kernels of recurrent layers with float activations, and of SVDF in int8. They keep their state in
// operands that are results of `tfl.variable`.

#include <array>
#include <cmath>
#include <numeric>

#include "graft/eval/evaluator.h"
#include "lib/eval/convolution.h"
#include "lib/eval/fixed_point.h"
#include "lib/eval/movement.h"
#include "lib/tflite/ops/kernels.h"

namespace graft::tflite {
namespace {

// A matrix with a row per sequence of the batch, in row-major order.
using Rows = std::vector<double>;
using Activation = double (*)(double);

double Logistic(double x) { return 1 / (1 + std::exp(-x)); }

absl::StatusOr<Activation> ActivationOf(const OpCall& call) {
  const std::string_view name = call.attr("fused_activation_function").as_string();
  if (name == "NONE") return +[](double x) { return x; };
  if (name == "RELU") return +[](double x) { return std::max(x, 0.0); };
  if (name == "RELU6") return +[](double x) { return std::clamp(x, 0.0, 6.0); };
  if (name == "RELU_N1_TO_1") return +[](double x) { return std::clamp(x, -1.0, 1.0); };
  if (name == "TANH") return +[](double x) { return std::tanh(x); };
  return Unimplemented("there is no kernel with a fused ", name);
}

// The real numbers of an operand with `count` elements. An absent one gives zeros.
absl::StatusOr<Rows> Numbers(const OpCall& call, int operand, int64_t count) {
  if (!call.has_operand(operand)) return Rows(count);
  if (call.value(operand)->num_elements() != count) {
    return Invalid("operand ", operand, " must have ", count, " elements");
  }
  GRAFT_ASSIGN_OR_RETURN(const Tensor real, eval::Dequantize(*call.value(operand)));
  return eval::Doubles(real);
}

// x * transpose(weights), for float or int8 weights with `units` rows.
absl::StatusOr<Rows> Dense(const OpCall& call, Rows x, int64_t batch, int weights, int64_t units) {
  const int64_t depth = std::ssize(x) / batch;
  if (call.type(weights).shape() != Shape{units, depth}) {
    return Invalid("operand ", weights, " must be ", ToString(Shape{units, depth}));
  }
  std::vector<float> steps(batch, 1);
  if (call.type(weights).dtype() != DType::kFloat32) {
    GRAFT_ASSIGN_OR_RETURN(const Affine affine, Affine::Of(call.type(weights)));
    if (call.type(weights).dtype() != DType::kInt8 || affine.zero != 0) return NotCovered(call);
    for (int64_t row = 0; row < batch; ++row) {
      steps[row] =
          affine.scale * QuantizeOnTheFly(std::span(x).subspan(row * depth, depth),
                                          call.attr("asymmetric_quantize_inputs").as_bool());
    }
  }
  const Tensor input = eval::StoreDoubles(Type(DType::kFloat32, {batch, depth}), x);
  GRAFT_ASSIGN_OR_RETURN(const Tensor product,
                         eval::MatMul(input, *call.value(weights), false, true, DType::kFloat64));
  Rows sums = eval::Doubles(product);
  for (size_t i = 0; i < sums.size(); ++i) sums[i] *= steps[i / units];
  return sums;
}

// `terms` may be a single row, which is added to all.
void AddTo(Rows& sums, const Rows& terms) {
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += terms[i % terms.size()];
}

void Clip(Rows& rows, double limit) {
  for (double& x : rows) x = limit > 0 ? std::clamp(x, -limit, limit) : x;
}

void Keep(const OpCall& call, int operand, const Rows& state) {
  call.runtime->Update(operand, Tensor::FromDoubles(call.type(operand), state));
}

// The input as a series of steps. One of rank 2 is a single step.
class Sequence {
 public:
  static absl::StatusOr<Sequence> Of(const OpCall& call) {
    const Type& input = call.type(0);
    if (input.dtype() != DType::kFloat32 || input.rank() > 3) return NotCovered(call);
    if (input.shape().num_elements() == 0 || ResultShape(call).num_elements() <= 0) {
      return Invalid("the sequence is empty");
    }
    return Sequence(call);
  }

  int64_t batch() const { return batch_; }

  // The results of `step` on each input in turn.
  absl::StatusOr<Tensor> Map(absl::FunctionRef<absl::StatusOr<Rows>(const Rows&)> step) const {
    const Rows inputs = eval::Doubles(*call_.value(0));
    const int64_t depth = call_.type(0).shape()[-1];
    const int64_t units = ResultShape(call_)[-1];
    Rows outputs(ResultShape(call_).num_elements());
    Rows input(batch_ * depth);
    for (int64_t time = 0; time < length_; ++time) {
      const auto row = [&](int64_t i) {
        return is_time_major_ ? (time * batch_) + i : (i * length_) + time;
      };
      for (int64_t i = 0; i < batch_; ++i)
        std::copy_n(&inputs[row(i) * depth], depth, &input[i * depth]);
      GRAFT_ASSIGN_OR_RETURN(const Rows output, step(input));
      for (int64_t i = 0; i < batch_; ++i)
        std::copy_n(&output[i * units], units, &outputs[row(i) * units]);
    }
    return eval::StoreDoubles(ResultType(call_), outputs);
  }

 private:
  explicit Sequence(const OpCall& call)
      : call_(call),
        is_time_major_(call.attr("time_major").is_none() || call.attr("time_major").as_bool()),
        batch_(call.type(0).shape()[is_time_major_ ? -2 : 0]),
        length_(eval::Product(call.type(0).shape(), 0, call.type(0).rank() - 1) / batch_) {}

  const OpCall& call_;
  bool is_time_major_;
  int64_t batch_;
  int64_t length_;
};

// state = activation(x * weights + state * recurrent weights + bias)
absl::StatusOr<Tensor> Rnn(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Sequence sequence, Sequence::Of(call));
  GRAFT_ASSIGN_OR_RETURN(const Activation activate, ActivationOf(call));
  const int64_t batch = sequence.batch();
  const int64_t units = ResultShape(call)[-1];
  GRAFT_ASSIGN_OR_RETURN(const Rows bias, Numbers(call, 3, units));
  GRAFT_ASSIGN_OR_RETURN(Rows state, Numbers(call, 4, batch * units));
  auto result = sequence.Map([&](const Rows& x) -> absl::StatusOr<Rows> {
    GRAFT_ASSIGN_OR_RETURN(const Rows fed, Dense(call, x, batch, 1, units));
    GRAFT_ASSIGN_OR_RETURN(state, Dense(call, state, batch, 2, units));
    AddTo(state, fed);
    AddTo(state, bias);
    for (double& number : state) number = activate(number);
    return state;
  });
  Keep(call, 4, state);
  return result;
}

class Lstm {
 public:
  static absl::StatusOr<Tensor> Run(const OpCall& call) {
    if (call.results.size() != 1 || call.attr("diagonal_recurrent_tensors").as_bool()) {
      return Unimplemented("there is no kernel for this kind of cell");
    }
    GRAFT_ASSIGN_OR_RETURN(const Sequence sequence, Sequence::Of(call));
    GRAFT_ASSIGN_OR_RETURN(const Activation activate, ActivationOf(call));
    Lstm lstm(call, sequence.batch(), activate);
    if (lstm.cells_ < 1 || (!call.has_operand(kProjection) && lstm.cells_ != lstm.units_)) {
      return Invalid(lstm.cells_, " cells cannot give ", lstm.units_, " outputs");
    }
    GRAFT_ASSIGN_OR_RETURN(lstm.output_, Numbers(call, kOutputState, lstm.batch_ * lstm.units_));
    GRAFT_ASSIGN_OR_RETURN(lstm.cell_, Numbers(call, kCellState, lstm.batch_ * lstm.cells_));
    auto result = sequence.Map([&](const Rows& x) { return lstm.Step(x); });
    Keep(call, kOutputState, lstm.output_);
    Keep(call, kCellState, lstm.cell_);
    return result;
  }

 private:
  // The operands of a gate. The recurrent weights come 4 after `weights`, the bias 11 after, and
  // the gains of the layer normalization 19 after.
  struct Gate {
    int weights;
    int peephole;
  };
  static constexpr Gate kInput = {1, 9};
  static constexpr Gate kForget = {2, 10};
  static constexpr Gate kCandidate = {3, -1};
  static constexpr Gate kOutput = {4, 11};
  static constexpr int kProjection = 16;
  static constexpr int kOutputState = 18;
  static constexpr int kCellState = 19;

  Lstm(const OpCall& call, int64_t batch, Activation activate)
      : call_(call),
        batch_(batch),
        cells_(call.type(kOutput.weights).shape()[0]),
        units_(ResultShape(call)[-1]),
        activate_(activate) {}

  void Normalize(Rows& sums, const Rows& gains) const {
    for (int64_t start = 0; start < std::ssize(sums); start += cells_) {
      const std::span row = std::span(sums).subspan(start, cells_);
      const double mean = std::reduce(row.begin(), row.end()) / static_cast<double>(cells_);
      for (double& x : row) x -= mean;
      const double squares = std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
      const double deviation = std::sqrt((squares / static_cast<double>(cells_)) + 1e-8);
      for (int64_t i = 0; i < cells_; ++i) row[i] *= gains[i] / deviation;
    }
  }

  absl::StatusOr<Rows> Open(Gate gate, const Rows& x, Activation activate) const {
    GRAFT_ASSIGN_OR_RETURN(Rows sums, Dense(call_, x, batch_, gate.weights, cells_));
    GRAFT_ASSIGN_OR_RETURN(const Rows recurrent,
                           Dense(call_, output_, batch_, gate.weights + 4, cells_));
    GRAFT_ASSIGN_OR_RETURN(const Rows peephole, Numbers(call_, gate.peephole, cells_));
    GRAFT_ASSIGN_OR_RETURN(const Rows bias, Numbers(call_, gate.weights + 11, cells_));
    GRAFT_ASSIGN_OR_RETURN(const Rows gains, Numbers(call_, gate.weights + 19, cells_));
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i] += recurrent[i] + (peephole[i % cells_] * cell_[i]);
    if (call_.has_operand(gate.weights + 19)) Normalize(sums, gains);
    AddTo(sums, bias);
    for (double& number : sums) number = activate(number);
    return sums;
  }

  absl::StatusOr<Rows> Step(const Rows& x) {
    GRAFT_ASSIGN_OR_RETURN(const Rows forget, Open(kForget, x, Logistic));
    GRAFT_ASSIGN_OR_RETURN(const Rows candidate, Open(kCandidate, x, activate_));
    // Without an input gate, a cell takes in as much as it forgets.
    Rows input = forget;
    for (double& number : input) number = 1 - number;
    if (call_.has_operand(kInput.weights)) {
      GRAFT_ASSIGN_OR_RETURN(input, Open(kInput, x, Logistic));
    }
    for (size_t i = 0; i < cell_.size(); ++i)
      cell_[i] = (forget[i] * cell_[i]) + (input[i] * candidate[i]);
    Clip(cell_, call_.attr("cell_clip").as_float());
    GRAFT_ASSIGN_OR_RETURN(Rows output, Open(kOutput, x, Logistic));
    for (size_t i = 0; i < output.size(); ++i) output[i] *= activate_(cell_[i]);
    if (call_.has_operand(kProjection)) {
      GRAFT_ASSIGN_OR_RETURN(output, Dense(call_, output, batch_, kProjection, units_));
      GRAFT_ASSIGN_OR_RETURN(const Rows bias, Numbers(call_, kProjection + 1, units_));
      AddTo(output, bias);
      Clip(output, call_.attr("proj_clip").as_float());
    }
    return output_ = output;
  }

  const OpCall& call_;
  int64_t batch_;
  int64_t cells_;
  int64_t units_;
  Activation activate_;
  Rows output_;
  Rows cell_;
};

// Each filter remembers its latest features. This adds one to each, and gives for every unit the
// sum of its filters' memories under `weights`.
absl::StatusOr<Rows> Remember(const OpCall& call, const Rows& features, const Rows& weights) {
  const int64_t filters = call.type(1).shape()[0];
  const int64_t memory = call.type(2).shape()[-1];
  if (call.type(2).shape() != Shape{filters, memory} || memory < 1 || !call.has_operand(4) ||
      call.value(4)->num_elements() != Shape({std::ssize(features), memory}).num_elements()) {
    return Invalid("the state does not fit the weights");
  }
  GRAFT_RETURN_IF_ERROR(eval::CheckNumbers(*call.value(4)));
  Rows state = eval::Doubles(*call.value(4));
  std::shift_left(state.begin(), state.end(), 1);
  Rows sums(ResultShape(call).num_elements());
  for (int64_t i = 0; i < std::ssize(features); ++i) {
    const std::span past = std::span(state).subspan(i * memory, memory);
    past.back() = features[i];
    sums[i / call.attr("rank").as_int()] +=
        std::inner_product(past.begin(), past.end(), &weights[i % filters * memory], 0.0);
  }
  Keep(call, 4, state);
  return sums;
}

// The runtime applies no activation here.
absl::StatusOr<Tensor> QuantizedSvdf(const OpCall& call) {
  std::array<Affine, 5> in;
  for (const int operand : {0, 1, 2, 4}) {
    GRAFT_ASSIGN_OR_RETURN(in[operand], Affine::Of(call.type(operand)));
    if (operand != 0 && in[operand].zero != 0) return NotCovered(call);
  }
  GRAFT_ASSIGN_OR_RETURN(const Affine out, Affine::Of(ResultType(call)));
  const int64_t units = ResultShape(call)[-1];
  std::vector<int64_t> bias(units);
  if (call.has_operand(3)) bias = call.value(3)->ToInts().value_or(std::vector<int64_t>());
  if (std::ssize(bias) != units || call.type(1).rank() != 2)
    return Invalid("the weights do not fit");

  GRAFT_ASSIGN_OR_RETURN(const Tensor x, eval::Centered(*call.value(0)));
  GRAFT_ASSIGN_OR_RETURN(const Tensor product,
                         eval::MatMul(x, *call.value(1), false, true, DType::kInt64));
  const auto to_state = eval::Multiplier::Of(in[0].scale * in[1].scale / in[4].scale);
  Rows features;
  for (const int64_t sum : product.elements<int64_t>()) {
    features.push_back(static_cast<double>(in[4].Element(to_state.Apply(sum))));
  }
  GRAFT_ASSIGN_OR_RETURN(const Rows sums, Remember(call, features, eval::Doubles(*call.value(2))));
  const auto to_result = eval::Multiplier::Of(in[4].scale * in[2].scale / out.scale);
  std::vector<int64_t> ints;
  for (const double sum : sums) {
    const int64_t biased = eval::WrappingAdd(static_cast<int64_t>(sum), bias[ints.size() % units]);
    ints.push_back(out.Element(to_result.Apply(biased)));
  }
  return eval::StoreInts(ResultType(call), ints);
}

absl::StatusOr<Tensor> Svdf(const OpCall& call) {
  if (call.type(0).rank() != 2 || ResultShape(call).num_elements() <= 0 || !call.has_operand(2)) {
    return NotCovered(call);
  }
  if (call.type(0).dtype() == DType::kInt8) return QuantizedSvdf(call);
  GRAFT_ASSIGN_OR_RETURN(const Sequence sequence, Sequence::Of(call));
  GRAFT_ASSIGN_OR_RETURN(const Activation activate, ActivationOf(call));
  GRAFT_ASSIGN_OR_RETURN(const Rows weights, Numbers(call, 2, call.value(2)->num_elements()));
  GRAFT_ASSIGN_OR_RETURN(const Rows bias, Numbers(call, 3, ResultShape(call)[-1]));
  return sequence.Map([&](const Rows& x) -> absl::StatusOr<Rows> {
    GRAFT_ASSIGN_OR_RETURN(const Rows features,
                           Dense(call, x, sequence.batch(), 1, call.type(1).shape()[0]));
    GRAFT_ASSIGN_OR_RETURN(Rows sums, Remember(call, features, weights));
    AddTo(sums, bias);
    for (double& number : sums) number = activate(number);
    return sums;
  });
}

absl::StatusOr<Tensor> Variable(const OpCall& call) {
  if (call.results.size() != 1) return Invalid("a variable has one result");
  // Only int8 starts at its zero point.
  const Type& type = ResultType(call);
  return eval::Zeros(type.dtype() == DType::kInt8 ? type : Type(type.dtype(), type.shape()));
}

constexpr auto kRecurrentKernels = std::to_array<KernelEntry>({
    {"rnn unidirectional_sequence_rnn", Rnn},
    {"lstm unidirectional_sequence_lstm", Lstm::Run},
    {"svdf", Svdf},
    {"variable", Variable},
});

}  // namespace

std::span<const KernelEntry> RecurrentKernels() { return kRecurrentKernels; }

}  // namespace graft::tflite
