#include "lib/pattern/route.h"

#include <algorithm>
#include <bit>

#include "lib/pattern/program.h"
#include "lib/pattern/search.h"

namespace graft::internal {
namespace {

using Kind = Step::Kind;
using Extra = Hop::Extra;

bool CanSwap(const Step& step) {
  return step.admission == Admission::kEitherOrder ||
         step.other_admission == Admission::kEitherOrder ||
         std::ranges::count(step.admissions, Admission::kEitherOrder) != 0;
}

bool HasFixedPlace(const Step& step) {
  return step.kind <= Kind::kGuarded || step.kind == Kind::kAbsent || step.kind == Kind::kTest ||
         step.kind == Kind::kCut;
}

void AdmitOnly(Hop& hop, OpId first, OpId last) {
  hop.first_op = first;
  hop.more_ops = last - first;
}

// Describes the operator that `hop` arrives at, and gives its swap bit.
uint32_t PlanOp(const Step& step, Hop& hop, Route& route) {
  if (step.op != kNoOp) AdmitOnly(hop, step.op, step.op);
  if (step.op == kNoOp || CanSwap(step)) hop.extra = Extra::kAdmit;
  if (!step.any_operands) hop.most_operands = static_cast<uint32_t>(step.children.size());
  if (step.is_private && hop.from != hop.to) route.private_steps.push_back(hop.to);
  if (!CanSwap(step)) return 0;
  hop.own_bit = 1U << route.after_swap.size();
  route.after_swap.push_back(static_cast<uint32_t>(route.hops.size() + 1));
  return hop.own_bit;
}

}  // namespace

Route PlanRoute(const Program& program) {
  if (!std::ranges::all_of(program.steps, HasFixedPlace)) return {};
  if (std::ranges::count_if(program.steps, CanSwap) > std::numeric_limits<uint32_t>::digits)
    return {};
  Route route;
  std::vector<bool> reached(program.steps.size());
  for (std::vector<Hop> pending = {{.from = program.root, .to = program.root}}; !pending.empty();) {
    Hop hop = pending.back();
    pending.pop_back();
    const Step& step = program.steps[hop.to];
    if (reached[hop.to]) {
      hop.extra = Extra::kCompare;
      route.hops.push_back(hop);
      continue;
    }
    reached[hop.to] = true;
    if (step.kind == Kind::kWildcard) AdmitOnly(hop, kResultOp, std::numeric_limits<OpId>::max());
    if (step.kind == Kind::kLeaf || step.kind == Kind::kAbsent) AdmitOnly(hop, step.op, step.op);
    if (step.kind == Kind::kTest) hop.extra = Extra::kTest;
    const uint32_t bit = step.kind == Kind::kOp ? PlanOp(step, hop, route) : 0;
    route.hops.push_back(hop);
    for (auto i = static_cast<uint32_t>(step.children.size()); i-- > 0;) {
      pending.push_back({.from = hop.to,
                         .operand = step.kind == Kind::kOp ? i : Hop::kItself,
                         .swap_bit = i < 2 ? bit : 0,
                         .to = step.children[i]});
    }
  }
  return route;
}

bool Search::PassesExtra(const Hop& hop, Id value) {
  const Step& step = steps_[hop.to];
  if (hop.extra == Extra::kTest) return step.term->test(storage_.Make<Value>(value));
  if (hop.extra == Extra::kCompare) return bindings_.values[hop.to] == value;
  const Admission admission = step.Admits(storage_[value].op);
  if (admission == Admission::kEitherOrder &&
      storage_.Operand(value, 0) != storage_.Operand(value, 1)) {
    swaps_left_ |= hop.own_bit;
  }
  return admission != Admission::kRefused;
}

const Hop* Search::TakeNextSwap() {
  const int latest = std::bit_width(swaps_left_) - 1;
  const uint32_t bit = 1U << latest;
  swaps_left_ ^= bit;
  swaps_made_ = (swaps_made_ & (bit - 1)) | bit;
  const Route& route = bindings_.program->route;
  return &route.hops[route.after_swap[latest]];
}

bool Search::Follow(const Hop* hop) {
  const Record* const records = &storage_[0];
  const UseRecord* const uses = &storage_.use(0);
  Id* const values = bindings_.values.data();
  const Hop* const end = std::to_address(bindings_.program->route.hops.end());
  while (hop != end) {
    Id value = values[hop->from];
    if (hop->operand != Hop::kItself) {
      const uint32_t index = hop->operand ^ ((swaps_made_ & hop->swap_bit) != 0 ? 1 : 0);
      value = index < records[value].num_operands ? uses[records[value].operands + index].value : 0;
    }
    const Record& record = records[value];
    if (static_cast<OpId>(record.op - hop->first_op) <= hop->more_ops &&
        (record.num_operands <= hop->most_operands ||
         storage_.AreAbsentFrom(value, hop->most_operands)) &&
        (hop->extra == Extra::kNone || PassesExtra(*hop, value))) {
      values[hop->to] = value;
      ++hop;
    } else if (swaps_left_ != 0) {
      hop = TakeNextSwap();
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace graft::internal
