// One node of a generated graph: the pattern says what its operands are, and the dialect what they
// should be like.

#include <algorithm>
#include <utility>

#include "lib/check/build.h"
#include "lib/check/data.h"
#include "lib/ir/op_table.h"

namespace graft::internal {
namespace {

// Whether the term mostly stands for a constant.
bool LooksConstant(const Term* term) {
  while (term != nullptr && term->kind != Term::Kind::kOp && !term->children.empty())
    term = term->children[0].get();
  return term != nullptr && term->kind == Term::Kind::kConstant;
}

}  // namespace

Generator::Use::Use(Build& build, const OpDef& op, const Term& term, const Wish& wish, Dice dice)
    : build_(build),
      op_(op),
      wish_(wish),
      dice_(dice),
      is_open_(term.any_operands || term.ops.meaning != nullptr) {
  const Reading* reading = static_cast<const OpEntry&>(op).Find(term.ops.meaning);
  for (size_t i = 0; i < term.children.size() && list_ == nullptr; ++i) {
    const Term* child = term.children[i].get();
    if (child->kind == Term::Kind::kVariadic) {
      list_ = child;
    } else if (child->kind == Term::Kind::kTuple) {
      for (const TermPtr& field : child->children) terms_.push_back(field.get());
    } else {
      const bool is_placed = reading != nullptr && i < reading->operands.size();
      const size_t position = is_placed ? reading->operands[i] : terms_.size();
      terms_.resize(std::max(terms_.size(), position + 1));
      terms_[position] = child;
    }
  }
  if (op.max_operands == OpDef::kAnyNumber && !terms_.empty()) is_open_ = false;
  is_open_ |= list_ != nullptr;
  const bool may_swap =
      terms_.size() >= 2 && term.ops.commutative.value_or(op.has(Trait::kCommutative));
  if (dice_.OneIn(2) && may_swap) std::swap(terms_[0], terms_[1]);
}

const Term* Generator::Use::TermOf(int index) const {
  if (index < std::ssize(terms_)) return terms_[index];
  return list_ != nullptr && !list_->children.empty() ? list_->children[0].get() : nullptr;
}

// NOLINTBEGIN(misc-no-recursion): as deep as the pattern.
Value Generator::Use::Finish() && {
  if (build_.dialect().sketch) build_.dialect().sketch(*this);
  if (operands_.empty()) {
    const int count =
        std::max<int>(op_.min_operands, is_open_ && op_.max_operands > 0 ? 1 : terms_.size());
    Broadcasting(0, std::min(count, op_.max_operands), DType::kUnknown);
  }
  for (int i = 0; i < std::ssize(terms_); ++i) {
    const bool is_made = i < std::ssize(operands_) && operands_[i];
    if (!is_made && terms_[i] != nullptr && Has(i)) Operand(i, {});
  }
  return build_.Add(op_, operands_, attrs_.With(wish_.attrs), results_, dice_.Below(-1));
}

Value Generator::Use::Fill(int index, Wish wish) {
  // What the user wishes for is asked of the first operand that holds data.
  if (!wish.tensor && !std::exchange(has_data_, true)) {
    const bool has_elements = wish.type.dtype() != DType::kUnknown;
    const Shape shape =
        wish.type.shape().has_rank() || OneIn(8) ? wish.type.shape() : wish_.type.shape();
    wish.type = (has_elements ? wish.type : wish_.type).WithShape(shape);
    wish.input = wish_.input, wish.number = wish_.number;
    wish.prefers_constant |= wish_.prefers_constant;
    if (!has_elements) wish.tensor = wish_.tensor;
  }
  const Term* term = TermOf(index);
  if (term != nullptr && term->kind == Term::Kind::kAbsent) return {};
  if (index >= std::ssize(operands_)) operands_.resize(index + 1);
  const Dice dice = dice_.Below(index);
  const Value value = index < std::ssize(terms_) ? build_.Make(term, wish, dice)
                                                 : build_.MakeElement(term, wish, dice);
  return operands_[index] = value ? value : build_.StandIn();
}

Value Generator::Use::Operand(int index, const Type& wanted) { return Fill(index, {wanted}); }
Value Generator::Use::Weights(int index, const Type& type) { return Fill(index, {type, true}); }
Value Generator::Use::Constant(int index, const Tensor& tensor) {
  return Fill(index, {tensor.type(), true, tensor});
}

Value Generator::Use::Broadcasting(int first, int end, DType dtype) {
  if (first >= end) return {};
  int lead = first;
  while (lead + 1 < end && LooksConstant(TermOf(lead))) ++lead;
  const Value x = Operand(lead, {dtype, Shape::Unranked()});
  for (int i = first; i < end; ++i) {
    if (i == lead) continue;
    Dice dice = dice_.Below(-2 - i);
    Type type = x.type();
    const Shape partner = AnyPartner(dice, SizesOf(x));
    if (type.is_quantized() && dice.OneIn(3)) type = AnyQuantized(dice, type.dtype());
    const bool is_constant = LooksConstant(TermOf(i)) || dice.OneIn(4);
    Fill(i,
         {type.WithShape(is_constant || dice.OneIn(2) ? partner : Shape(SizesOf(x))), is_constant});
  }
  return x;
}
// NOLINTEND(misc-no-recursion)

bool Generator::Use::Has(int index) {
  const bool by_chance = OneIn(2);
  if (index >= std::ssize(terms_) || terms_[index] == nullptr) return is_open_ && by_chance;
  const Term::Kind kind = terms_[index]->kind;
  return kind == Term::Kind::kMaybe ? by_chance : kind != Term::Kind::kAbsent;
}

Dims Generator::Use::SizesOf(Value value) const { return build_.DataOf(value).shape().dims(); }
Type Generator::Use::Quantized(DType dtype) { return AnyQuantized(dice_, dtype); }

}  // namespace graft::internal
