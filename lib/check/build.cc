#include "lib/check/build.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "graft/eval/evaluator.h"
#include "graft/ir/analysis.h"
#include "lib/check/data.h"
#include "lib/support/strings.h"

namespace graft::internal {
namespace {

constexpr int64_t kMostElements = 2000;
constexpr int kDeepestNeighbour = 2;

// `more` where it says something.
Type Overlay(const Type& type, const Type& more) {
  const bool keeps =
      more.dtype() == DType::kUnknown || (more.dtype() == type.dtype() && !more.is_quantized());
  const Shape shape = Unify(type.shape(), more.shape()).value_or(more.shape());
  return (keeps ? type : more).WithShape(shape);
}

// Any numbers stand in for those of an operator without a kernel, so that its rules can still fire.
absl::StatusOr<std::vector<Tensor>> DataOfResults(const OpCall& call) {
  if (call.op->kernel)
    return eval::Runtime({.max_result_bytes = 8 * kMostElements, .max_graph_calls = 16}).Run(call);
  std::vector<Tensor> data;
  for (const Type& type : call.results) {
    if (!type.shape().has_rank()) {
      data.push_back(Tensor::Opaque(type, "unknown"));
      continue;
    }
    if (!type.shape().is_static() || type.shape().num_elements() > kMostElements) break;
    data.push_back(SeededData(type, data.size(), Numbers::kSmall));
  }
  return data;
}

}  // namespace

Generator::Build::Build(Generator& generator, Choices& choices)
    : generator_(generator),
      choices_(choices),
      specimen_{Module(generator.registry_, generator.dialect_.name)},
      graph_(specimen_.module.AddGraph("main")) {}

Attempt Generator::Build::Run(const Term& pattern) && {
  Dice dice(choices_, 0);
  const Value root =
      Make(&pattern, {AnyElements(dice, dialect().has_quantized_types)}, dice.Below(0));
  if (root) Surround(root.node(), dice.Below(1));
  // What no runtime of the format takes would prove nothing.
  const auto accepts = [&](const auto target) { return target().Refusals(module(), 1).empty(); };
  if (root && !has_failed_ && Verify(module()).ok() &&
      (dialect().targets.empty() || std::ranges::any_of(dialect().targets, accepts))) {
    attempt_.specimen = std::move(specimen_);
  }
  return std::move(attempt_);
}

// Gives the pattern its users: outputs, operators that move data, a twin, and outsiders.
void Generator::Build::Surround(Node root, Dice dice) {
  const std::vector<Value> inner = values_;
  std::vector<Value> ends(root.num_results());
  std::ranges::copy(root.results(), ends.begin());
  if (dice.OneIn(12) && !root.result().is_input()) {
    const Value twin = root.is_operator() ? Add(root.op(), root.operands(), root.attrs(),
                                                {root.type()}, dice.Below(0))
                                          : Keep(graph_.AddConstant(DataOf(root)), DataOf(root));
    ends.push_back(twin);
  }
  if (dice.OneIn(8)) ends.push_back(ends.front());
  ++depth_;
  for (size_t i = 0; i < ends.size(); ++i) {
    Dice own = dice.Below(1 + i);
    const int64_t users = own.OneIn(3) ? 1 + own.OneIn(4) : 0;
    const bool is_unused = own.OneIn(root.num_results() > 1 ? 3 : 16);
    for (int user = 0; user < users && ends[i]; ++user) {
      ends[i] =
          MakeAnew(*generator_.neighbours_[own.OneIn(3)], {.input = ends[i]}, own.Below(user));
    }
    if (ends[i] && !is_unused) graph_.AddOutput({ends[i], Cat("y", i)});
  }
  if (dice.OneIn(5)) graph_.AddOutput({dice.Pick(inner), "inner"});
}

// NOLINTBEGIN(misc-no-recursion): as deep as the pattern.
Value Generator::Build::Make(const Term* term, const Wish& wish, Dice dice) {
  if (has_failed_) return {};
  if (const auto known = bound_.find(term); known != bound_.end()) return known->second;
  const size_t first_choice = choices_.made.size();
  const Value value = term == nullptr ? MakeAny(wish, dice) : MakeAnew(*term, wish, dice);
  if (!value) {
    if (!std::exchange(has_failed_, true) || attempt_.first_suspect == choices_.made.size()) {
      attempt_.first_suspect = first_choice;
    }
    return {};
  }
  if (term != nullptr) ++attempt_.progress, bound_[term] = value;
  return value;
}

Value Generator::Build::MakeElement(const Term* term, const Wish& wish, Dice dice) {
  const absl::flat_hash_map<const Term*, Value> outside = bound_;
  const int progress = attempt_.progress;
  const Value value = Make(term, wish, dice);
  bound_ = outside, attempt_.progress = progress;
  return value;
}

Value Generator::Build::MakeAnew(const Term& term, Wish wish, Dice dice) {
  using enum Term::Kind;
  const auto child = [&](size_t i) { return Make(term.children[i].get(), wish, dice.Below(i)); };
  switch (term.kind) {
    case kWildcard:
      return MakeAny(wish, dice);
    case kInput:
    case kConstant:
      return MakeLeaf(wish, term.kind == kConstant, dice);
    case kOp:
      return MakeOp(term, wish, dice);
    case kTest: {
      if (term.wish.kind() == Attr::Kind::kType)
        wish.type = Overlay(wish.type, term.wish.as_type());
      if (term.wish.kind() == Attr::Kind::kTensor) wish.tensor = term.wish.as_tensor();
      if (term.wish.kind() == Attr::Kind::kFloat) wish.number = term.wish.as_float();
      wish.is_tested |= term.wish.is_none();
      wish.attrs = wish.attrs.With(WishedAttrs(term));
      const Value value = child(0);
      // Uses come later.
      return value && (term.looks == Looked::kFar || term.test(value)) ? value : Value();
    }
    case kEither:
    case kChain: {
      const int64_t count = term.kind == kChain ? term.index : 2;
      if (term.kind == kEither) return child(dice.Choose(count));
      return child(count - 1 - std::min(dice.Choose(count), dice.Choose(count + 1)));
    }
    case kResult: {
      const Node node = child(0).node();
      return node.result(term.index >= 0 ? term.index
                         : dice.OneIn(4) ? dice.Choose(node.num_results())
                                         : 0);
    }
    case kDominates: {
      const Value parent = child(1);
      wish.input = MakeElement(term.children[2].get(), {.input = parent}, dice.Below(2));
      return child(0);
    }
    case kTogether:
      for (size_t i = 1; i < term.children.size(); ++i) {
        if (const Value other = child(i)) graph_.AddOutput({other, Cat("root", i)});
      }
      return child(0);
    case kShared:
    case kMaybe:
    case kBody:
      return child(0);
    default:
      return {};
  }
}

Value Generator::Build::MakeOp(const Term& term, const Wish& wish, Dice dice) {
  const std::vector<const OpDef*>& candidates = generator_.Candidates(term);
  if (candidates.empty()) return {};
  const OpDef& op = *dice.Pick(candidates);
  return Use(*this, op, term, wish, dice).Finish();
}

Value Generator::Build::MakeAny(const Wish& wish, Dice dice) {
  if (wish.input) return wish.input;
  const int64_t manner = dice.Choose(16);
  if (wish.tensor || wish.prefers_constant)
    return MakeLeaf(wish, manner < (is_rigid_ ? 15 : 10), dice);
  if (manner >= (wish.is_tested ? 6 : 11) && manner < 14 && depth_ < kDeepestNeighbour) {
    ++depth_;
    const Term& producer = *generator_.neighbours_[manner < 11 ? 2 : manner - 11];
    const Value value = MakeOp(producer, wish, dice.Below(0));
    --depth_;
    return value;
  }
  // A value that is there already. The further results of the latest node come first, in order.
  const auto fits = [&](Value value) { return DataOf(value).type() == wish.type; };
  const auto is_next = [&](Value value) {
    return fits(value) && value.result_index() > 0 && !value.has_uses() &&
           !std::ranges::count(taken_, value);
  };
  auto found = manner < 8 ? std::ranges::find_if(values_, is_next) : values_.end();
  if (manner == 10) found = std::ranges::find_if(values_, fits);
  return found != values_.end() ? taken_.emplace_back(*found) : MakeLeaf(wish, manner >= 14, dice);
}
// NOLINTEND(misc-no-recursion)

Value Generator::Build::MakeLeaf(const Wish& wish, bool is_constant, Dice dice) {
  const Type any = AnyElements(dice, dialect().has_quantized_types);
  const Shape shape = AnyShape(dice, wish.type.shape());
  const Type type = wish.tensor
                        ? wish.tensor->type()
                        : (wish.type.dtype() == DType::kUnknown ? any : wish.type).WithShape(shape);
  if (type.shape().num_elements() > kMostElements || !type.shape().is_static()) return {};
  Tensor data = wish.number   ? Uniform(type, *wish.number)
                : wish.tensor ? *wish.tensor
                : is_constant ? AnyConstant(dice, type)
                              : SeededData(type, values_.size(), Numbers::kSmall);
  if (data.is_opaque()) return {};
  if (is_constant) return Keep(graph_.AddConstant(data), data);
  Dims stated = type.shape().dims();
  const int64_t hidden = dice.OneIn(5) ? dice.Pick(std::array{1, 1, 2, 5}) : 0;
  for (int64_t i = 0, first = dice.Choose(std::ssize(stated));
       i < std::min(hidden, std::ssize(stated)); ++i)
    stated[(first + i) % stated.size()] = kDynamic;
  const Value input = graph_.AddInput(type.WithShape(stated), Cat("x", graph_.num_inputs()));
  if (!input.shape().is_static()) {
    if (dialect().stores_shapes)
      graph_.SetAnnotations(input, {{std::string(kStoredShape), Attr::Ints(type.shape().dims())}});
  } else if (dice.OneIn(32)) {
    graph_.SetAnnotations(input, {{std::string(kDefaultValue), data}});
  }
  is_rigid_ &= input.shape().is_static() && !wish.tensor;
  specimen_.inputs.push_back(data);
  specimen_.pinned.push_back(wish.tensor.has_value());
  return Keep(input, std::move(data));
}

Value Generator::Build::Add(const OpDef& op, const Values& operands, const Attrs& attrs,
                            Types results, Dice dice) {
  std::vector<OpCall::Operand> stated, actual;
  for (const Value operand : operands) {
    stated.push_back({operand ? &operand.type() : nullptr, operand.constant()});
    actual.push_back(
        {operand ? &DataOf(operand).type() : nullptr, operand ? &DataOf(operand) : nullptr});
  }
  OpCall call = {&op, &attrs, stated, results, &module()};
  const bool has_arity =
      std::ssize(operands) >= op.min_operands && std::ssize(operands) <= op.max_operands &&
      std::ranges::count(std::span(operands).first(op.min_operands), Value()) == 0;
  Types types;
  if (has_failed_ || !has_arity || (op.infer && !op.infer(call, types).ok())) return {};
  if (!op.infer) types = results;
  if (!op.infer && types.empty() && !operands.empty()) types.push_back(operands[0].type());
  const auto* steps =
      std::ranges::find_if(operands, [](Value value) { return value.type().is_quantized(); });
  for (size_t i = 0; i < types.size(); ++i) {
    if (i < results.size()) {
      types[i] = Overlay(types[i], results[i]);
    } else if (steps != operands.end() && types[i].dtype() == steps->dtype()) {
      // A file may state another scale even where the operator only moves data.
      const Type other = AnyQuantized(dice, steps->dtype());
      const Type own = types[i].is_quantized() ? types[i] : steps->type();
      const bool keeps = !dice.OneIn(op.has(Trait::kMovesData) ? 8 : 3) &&
                         (types[i].is_quantized() || own.quantization()->is_per_tensor());
      types[i] = types[i].WithQuantizationOf(keeps ? own : other);
    }
  }
  call.results = types;
  if (types.empty() || (op.check && !op.check(call).ok())) return {};
  call.operands = actual;
  auto data = DataOfResults(call);
  if (!data.ok() || data->size() != types.size()) return {};
  // Files state the shapes that follow from constants, even where no type rule sees them.
  for (size_t i = 0; i < types.size() && is_rigid_ && op.has(Trait::kReshapes); ++i)
    types[i] = types[i].WithShape((*data)[i].shape());
  const Node node = graph_.AddNode(op.name, operands, attrs, types);
  for (int i = 0; i < node.num_results(); ++i) Keep(node.result(i), std::move((*data)[i]));
  return node;
}

Value Generator::Build::Keep(Value value, Tensor data) {
  data_[value] = std::move(data);
  return values_.emplace_back(value);
}

const Tensor& Generator::Build::DataOf(Value value) const {
  static const Tensor kNone;
  const auto found = data_.find(value);
  return found == data_.end() ? kNone : found->second;
}

}  // namespace graft::internal
