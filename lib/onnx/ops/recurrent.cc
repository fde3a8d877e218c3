// RNN, GRU and LSTM. The kernel covers the default activations.

#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "graft/eval/tensors.h"
#include "graft/ir/status.h"
#include "lib/eval/numbers.h"
#include "lib/onnx/ops/operands.h"
#include "lib/onnx/ops/table.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

enum RecurrentOperand : uint8_t {
  kData,
  kWeights,
  kRecurrence,
  kBias,
  kLengths,
  kHidden,
  kCell,
  kPeepholes
};

int GatesOf(const OpCall& call) {
  return call.op->name == "onnx.LSTM" ? 4 : call.op->name == "onnx.GRU" ? 3 : 1;
}

struct RecurrentSizes {
  explicit RecurrentSizes(const OpCall& call)
      : is_batch_first(call.attr("layout").as_bool()),
        steps(ShapeOf(call)[is_batch_first ? 1 : 0]),
        batch(ShapeOf(call)[is_batch_first ? 0 : 1]),
        directions(call.attr("direction").as_string() == "bidirectional" ? 2 : 1),
        units(call.attr("hidden_size").as_int() > 0 ? call.attr("hidden_size").as_int()
                                                    : ShapeOf(call, kRecurrence)[2]) {}

  Shape state() const {
    return is_batch_first ? Shape{batch, directions, units} : Shape{directions, batch, units};
  }
  // Where the units of one state start.
  int64_t StateAt(int64_t direction, int64_t row) const {
    return units * (is_batch_first ? (row * directions) + direction : (direction * batch) + row);
  }

  bool is_batch_first;
  int64_t steps, batch, directions, units;
};

absl::StatusOr<Types> InferRecurrent(const OpCall& call) {
  if (ShapeOf(call).has_rank() && ShapeOf(call).rank() != 3)
    return Invalid("its input must have the rank 3");
  const RecurrentSizes n(call);
  GRAFT_ASSIGN_OR_RETURN(const Type elements, CommonElements(call, kData, kLengths));
  const Shape all = n.is_batch_first ? Shape{n.batch, n.steps, n.directions, n.units}
                                     : Shape{n.steps, n.directions, n.batch, n.units};
  Types types(GatesOf(call) == 4 ? 3 : 2, elements.WithShape(n.state()));
  types[0] = elements.WithShape(all);
  return FirstOf(types, call);
}

class Recurrence {
 public:
  explicit Recurrence(const OpCall& call)
      : call_(call),
        n_(call),
        gates_(GatesOf(call)),
        width_(gates_ * n_.units),
        inputs_(ShapeOf(call)[2]) {}

  absl::StatusOr<Tensors> Run() {
    for (const char* name : {"activations", "clip"}) {
      if (!call_.attr(name).is_none() || call_.attr("input_forget").as_bool())
        return Unimplemented("its ", name, " is not covered");
    }
    GRAFT_RETURN_IF_ERROR(Load());
    std::vector<double> all(call_.results[0].shape().num_elements());
    for (int64_t direction = 0; direction < n_.directions; ++direction) {
      const bool is_backward = direction == 1 || call_.attr("direction").as_string() == "reverse";
      for (int64_t row = 0; row < n_.batch; ++row) {
        const auto length =
            call_.has_operand(kLengths) ? static_cast<int64_t>(data_[kLengths][row]) : n_.steps;
        if (length < 1 || length > n_.steps)
          return Unimplemented("a length of ", length, " is not covered");
        for (int64_t i = 0; i < length; ++i) {
          const int64_t step = is_backward ? length - 1 - i : i;
          Step(direction, row,
               n_.is_batch_first ? (row * n_.steps) + step : (step * n_.batch) + row);
          const int64_t place = n_.is_batch_first
                                    ? (((row * n_.steps) + step) * n_.directions) + direction
                                    : (((step * n_.directions) + direction) * n_.batch) + row;
          std::copy_n(&data_[kHidden][n_.StateAt(direction, row)], n_.units,
                      &all[place * n_.units]);
        }
      }
    }
    const Type state = Shaped(call_, n_.state());
    return FirstOf(
        Tensors{eval::StoreDoubles(call_.results[0], all),
                eval::StoreDoubles(state, data_[kHidden]), eval::StoreDoubles(state, data_[kCell])},
        call_);
  }

 private:
  absl::Status Load() {
    const std::array<Shape, kPeepholes + 1> shapes = {ShapeOf(call_),
                                                      {n_.directions, width_, inputs_},
                                                      {n_.directions, width_, n_.units},
                                                      {n_.directions, 2 * width_},
                                                      {n_.batch},
                                                      n_.state(),
                                                      n_.state(),
                                                      {n_.directions, 3 * n_.units}};
    if (!IsFloat(In(call_).dtype()) || In(call_).num_elements() == 0 || n_.units < 1)
      return Invalid("it needs a sequence of floats");
    for (int i = kData; i <= kPeepholes; ++i) {
      if (call_.has_operand(i) && ShapeOf(call_, i) != shapes[i])
        return Invalid("operand ", i, " must have the shape ", ToString(shapes[i]));
      if (call_.has_operand(i)) GRAFT_RETURN_IF_ERROR(eval::CheckNumbers(In(call_, i)));
      data_[i] = call_.has_operand(i) ? eval::Doubles(In(call_, i))
                                      : std::vector<double>(shapes[i].num_elements());
    }
    return absl::OkStatus();
  }

  // For each unit of each gate: the weighted sum of `from`, with its bias.
  std::vector<double> Sums(RecurrentOperand weights, int64_t direction,
                           std::span<const double> from) const {
    std::vector<double> sums(width_);
    for (int64_t i = 0; i < width_; ++i) {
      const double bias = data_[kBias][(((2 * direction) + (weights == kRecurrence)) * width_) + i];
      sums[i] = std::inner_product(from.begin(), from.end(),
                                   &data_[weights][((direction * width_) + i) * from.size()], bias);
    }
    return sums;
  }

  void Step(int64_t direction, int64_t row, int64_t position) {
    const auto gate = [](double x) { return 1 / (1 + std::exp(-x)); };
    const int64_t units = n_.units;
    const std::span<double> h =
        std::span(data_[kHidden]).subspan(n_.StateAt(direction, row), units);
    const std::vector<double> x =
        Sums(kWeights, direction, std::span(data_[kData]).subspan(position * inputs_, inputs_));
    std::vector<double> r = Sums(kRecurrence, direction, h);
    const auto sum = [&](int index, int64_t u) {
      return x[(index * units) + u] + r[(index * units) + u];
    };
    if (gates_ == 3) {  // Update, reset, hidden.
      std::vector<double> reset(units);
      for (int64_t u = 0; u < units; ++u) reset[u] = gate(sum(1, u)) * h[u];
      const bool is_linear = call_.attr("linear_before_reset").as_bool();
      const std::vector<double> late = is_linear ? r : Sums(kRecurrence, direction, reset);
      for (int64_t u = 0; u < units; ++u) {
        r[(2 * units) + u] = late[(2 * units) + u] * (is_linear ? gate(sum(1, u)) : 1);
        h[u] = std::lerp(std::tanh(sum(2, u)), h[u], gate(sum(0, u)));
      }
    }
    for (int64_t u = 0; gates_ == 4 && u < units; ++u) {  // Input, output, forget, cell.
      double& c = data_[kCell][n_.StateAt(direction, row) + u];
      const auto peeping = [&](int index) {
        return gate(sum(index, u) +
                    (c * data_[kPeepholes][(((3 * direction) + index) * units) + u]));
      };
      c = (peeping(2) * c) + (peeping(0) * std::tanh(sum(3, u)));
      h[u] = peeping(1) * std::tanh(c);
    }
    for (int64_t u = 0; gates_ == 1 && u < units; ++u) h[u] = std::tanh(sum(0, u));
  }

  const OpCall& call_;
  const RecurrentSizes n_;
  const int gates_;
  const int64_t width_;
  const int64_t inputs_;
  std::array<std::vector<double>, kPeepholes + 1> data_;
};

double WorkOfRecurrence(const OpCall& call) {
  const auto count = [&](int index) {
    return static_cast<double>(ShapeOf(call, index).num_elements());
  };
  return static_cast<double>(eval::Product(ShapeOf(call), 0, 2)) *
         (count(kWeights) + count(kRecurrence));
}

}  // namespace

void AddRecurrent(OpTable& table) {
  table.Add({.types = "GRU LSTM RNN",
             .operands = {3, 8},
             .infer = InferRecurrent,
             .kernel = [](const OpCall& call) { return Recurrence(call).Run(); },
             .defaults = {{"direction", "forward"}, {"layout", 0}},
             .work = WorkOfRecurrence});
}

}  // namespace graft::onnx
