#include "lib/pattern/code.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "lib/pattern/program.h"

namespace graft::internal {
namespace {

// NOLINTBEGIN(misc-no-recursion): as deep as the pattern.
class Lowering {
 public:
  Lowering(const Program& program, bool explains)
      : program_(program), steps_(program.steps), facts_(steps_.size()) {
    code_.explains = explains;
    code_.homes.resize(steps_.size());
    code_.instructions.reserve(2 * steps_.size());
  }

  Code Run() {
    CountPlaces();
    Slot root = kRootSlot;
    if (program_.root_takes_any_result) {
      root = NewSlots(1);
      Emit({.kind = Do::kEachResult, .in = kRootSlot, .out = root});
    }
    Place(program_.root, root, {.guard = kRootSlot, .is_certain = true});
    Emit({.kind = Do::kDone});
    code_.reach = std::max(next_slot_, -next_floating_);
    ListHomes();
    return std::move(code_);
  }

 private:
  using Do = Instruction::Kind;
  using Is = Step::Kind;

  // What holds at a place in the code.
  struct Scope {
    // The place is reached whenever this slot is bound. kNeverBound if there is no such slot.
    Slot guard = kNeverBound;
    // Whether every match comes by here, exactly once.
    bool is_certain = false;
    // Whether the place is in a list, where the trail must keep each value that a step takes.
    bool repeats = false;
    bool is_present = false;

    Scope Doubtful() const { return {.repeats = repeats}; }
    Scope Below() const { return {guard, is_certain, repeats}; }
  };
  struct Facts {
    int places = 0;
    // For a subroutine.
    uint32_t entry = 0;
    Slot way_back = 0;
  };

  void CountPlaces() {
    facts_[program_.root].places = 1;
    for (StepId id = program_.root + 1; id-- > 0;) {
      if (facts_[id].places == 0) continue;
      const Step& step = steps_[id];
      for (const StepId child : step.Branches()) ++facts_[child].places;
      if (step.kind != Is::kRegion) continue;
      ++facts_[step.children[0]].places;
      ++facts_[PathOf(step)].places;
    }
  }

  StepId PathOf(const Step& region) const { return steps_[region.children[1]].children[0]; }
  Slot NewSlots(size_t count) {
    return std::exchange(next_slot_, next_slot_ + static_cast<Slot>(count));
  }
  uint32_t Here() const { return static_cast<uint32_t>(code_.instructions.size()); }
  int32_t DistanceTo(uint32_t target) const { return static_cast<int32_t>(target - Here()); }
  uint32_t Emit(const Instruction& instruction) {
    code_.instructions.push_back(instruction);
    return Here() - 1;
  }
  void LandHere(uint32_t jump) { code_.instructions[jump].jump = -DistanceTo(jump); }

  Slot Float(StepId id) {
    const Slot slot = --next_floating_;
    code_.homes[id] = {slot, slot, id};
    return slot;
  }

  // Matches the step with the value in slot `in`.
  void Place(StepId id, Slot in, Scope scope) {
    const Home home = code_.homes[id];
    Facts& facts = facts_[id];
    if (facts.entry != 0) {
      Emit({Do::kCall, kNoOp, in, home.slot, static_cast<uint32_t>(facts.way_back), 0,
            DistanceTo(facts.entry), id});
    } else if (home.step != kNoStep) {
      Emit({.kind = Do::kSame, .in = in, .out = home.slot, .step = id});
    } else if (CanSettle(id, scope)) {
      code_.homes[id] = {in, scope.guard, id};
      code_.settled.push_back(code_.homes[id]);
      Expand(id, in, scope);
    } else {
      const Slot slot = Float(id);
      facts.way_back = facts.places > 1 ? NewSlots(1) : 0;
      const uint32_t bind =
          Emit({Do::kBind, kNoOp, in, slot, static_cast<uint32_t>(facts.way_back), 0, 0, id});
      if (facts.places > 1) facts.entry = Here();
      // A subroutine that is first placed in a list may be called outside it, but then binds once.
      Expand(id, slot, {.guard = slot, .repeats = scope.repeats});
      if (facts.places > 1) Emit({.kind = Do::kReturn, .in = facts.way_back});
      LandHere(bind);
    }
  }

  bool CanSettle(StepId id, Scope scope) const {
    // Roots are told apart by their entries on the trail.
    if (code_.explains || scope.repeats || steps_[id].kind == Is::kTogether) return false;
    return scope.is_certain || (scope.guard != kNeverBound && facts_[id].places == 1);
  }

  void Expand(StepId id, Slot in, Scope scope) {
    const Step& step = steps_[id];
    switch (step.kind) {
      case Is::kWildcard:
        if (!scope.is_present) Emit({.kind = Do::kPresent, .in = in, .step = id});
        break;
      case Is::kLeaf:
        Emit({Do::kOp, step.ops[0], in, 0, 0, 0, 1, id, Admission::kInOrder});
        break;
      case Is::kAbsent:
        Emit({.kind = Do::kAbsent, .in = in, .step = id});
        break;
      case Is::kOp:
        ExpandOp(id, in, scope.Below());
        break;
      case Is::kEither:
        ExpandEither(step, in, scope.Doubtful());
        break;
      case Is::kMaybe: {
        const uint32_t skip = Emit({.kind = Do::kJumpIfAbsent, .in = in});
        Place(step.children[0], in, scope.Doubtful());
        LandHere(skip);
        break;
      }
      case Is::kResult: {
        const Slot node = NewSlots(1);
        Emit({Do::kResult, kNoOp, in, node, static_cast<uint32_t>(step.index), 0, 0, id});
        Place(step.children[0], node, scope.Below());
        break;
      }
      default:
        Place(step.children[0], in, scope);
        for (const StepId check : step.Branches().subspan(1)) Check(check, in, scope.Below());
    }
  }

  // For the steps that have no handle.
  void Check(StepId id, Slot in, Scope scope) {
    const Step& step = steps_[id];
    if (step.kind == Is::kTest || step.kind == Is::kBody) {
      Emit({.kind = step.kind == Is::kTest ? Do::kTest : Do::kBody, .in = in, .step = id});
    } else if (step.kind == Is::kRegion) {
      ExpandRegion(id, in, scope);
    } else if (step.kind == Is::kAnchor) {
      Check(step.children[0], code_.homes[step.index].slot, scope);
    } else if (step.kind == Is::kOtherRoot) {
      Emit({.kind = Do::kOtherRoot, .in = in, .out = Float(id), .step = id});
      Place(step.children[0], in, scope);
    } else {
      const Do each = step.kind == Is::kUsers ? Do::kEachUser : Do::kEachResult;
      const Slot out = NewSlots(1);
      Emit({.kind = each, .in = in, .out = out, .step = id});
      Check(step.children[0], out, scope);
    }
  }

  // How many of the first operands no match leaves absent, so that the operator can check them.
  uint32_t CountPresent(const Step& op) const {
    const auto may_be_absent = [&](StepId child) {
      const Is kind = steps_[child].kind;
      return kind == Is::kAbsent || kind == Is::kMaybe || kind == Is::kElement;
    };
    const auto count = std::ranges::find_if(op.children, may_be_absent) - op.children.begin();
    return code_.explains || (op.can_swap && count < 2) ? 0 : static_cast<uint32_t>(count);
  }

  void ExpandOp(StepId id, Slot in, Scope scope) {
    const Step& op = steps_[id];
    if (op.any_operands) {
      Emit(
          {.kind = Do::kAnyOperands, .in = in, .jump = 1, .step = id, .is_private = op.is_private});
      return;
    }
    const auto count = static_cast<uint32_t>(op.children.size());
    const uint32_t present = CountPresent(op);
    const uint32_t taken = count + op.open_operands;
    const Slot out = NewSlots(taken);
    const OpId first = op.ops.empty() ? kNoOp : op.ops[0];
    Emit({op.index < 0 ? Do::kOp : Do::kListOp, first, in, out, taken, present, op.can_swap ? 2 : 1,
          id, op.Admits(first), op.ops.size() > 1 || op.other_admission != Admission::kRefused,
          op.is_private});
    if (op.can_swap) Emit({.kind = Do::kSwap, .out = out});
    for (uint32_t i = 0; i < count; ++i) {
      scope.is_present = i < present;
      if (std::cmp_not_equal(i, op.index)) {
        Place(op.children[i], out + static_cast<Slot>(i), scope);
        continue;
      }
      const Slot cursor = NewSlots(2);
      Emit({.kind = Do::kStartList, .out = cursor, .count = i});
      Loop({Do::kNextOperand, kNoOp, in, cursor, 0, count - 1 - i, 0, op.children[i]});
    }
  }

  // The slot behind the cursor counts the choices that were open before an element.
  void Loop(const Instruction& next) {
    const Step& element = steps_[next.step];
    const Slot slot = Float(next.step);
    const uint32_t top = Emit(next);
    if (!element.children.empty()) {
      Place(element.children[0], slot, {.repeats = true});
      // Without the cut, a list of n elements with two ways each would have 2^n bindings.
      if (element.is_independent) Emit({.kind = Do::kCut, .in = next.out + 1});
      Emit({.kind = Do::kJump, .jump = DistanceTo(top)});
    }
    // A choice within an earlier element needs the slots as they were then.
    if (!element.is_independent) code_.instructions[top].count = next_slot_ - next.out;
    LandHere(top);
  }

  // The instruction calls the two probes that follow it, and then jumps over them.
  void ExpandRegion(StepId id, Slot in, Scope scope) {
    const Step& region = steps_[id];
    const Slot parent = NewSlots(4);
    const uint32_t find = Emit({.kind = Do::kRegion, .in = in, .out = parent, .step = id});
    Place(region.children[0], parent, scope.Doubtful());
    Emit({.kind = Do::kDone});
    code_.instructions[find].count = Here() - find;
    Place(PathOf(region), parent, {.repeats = true});
    Emit({.kind = Do::kDone});
    LandHere(find);
    Place(region.children[0], parent, scope);
    Emit({.kind = Do::kStartList, .out = parent + 2});
    Loop({.kind = Do::kNextInRegion,
          .in = parent + 1,
          .out = parent + 2,
          .step = region.children[1]});
  }

  void ExpandEither(const Step& either, Slot in, Scope scope) {
    const std::span<const StepId> branches = either.Branches();
    // Each branch but the last has two filters: its own, and that of all later ones.
    const size_t first_filter = code_.filters.size();
    code_.filters.resize(first_filter + (2 * (branches.size() - 1)));
    OpFilter later = HeadsOf(branches.back());
    for (size_t i = branches.size() - 1; i-- > 0;) {
      const OpFilter own = HeadsOf(branches[i]);
      code_.filters[first_filter + (2 * i)] = own;
      code_.filters[first_filter + (2 * i) + 1] = later;
      later.Add(own);
    }
    absl::InlinedVector<uint32_t, 8> exits;
    for (size_t i = 0; i + 1 < branches.size(); ++i) {
      const auto filter = static_cast<uint32_t>(first_filter + (2 * i));
      const uint32_t offer = Emit({.kind = Do::kAlternative, .in = in, .count = filter});
      Place(branches[i], in, scope);
      exits.push_back(Emit({.kind = Do::kJump}));
      LandHere(offer);
    }
    Place(branches.back(), in, scope);
    for (const uint32_t exit : exits) LandHere(exit);
  }

  // The operators of the values that a step can bind.
  OpFilter HeadsOf(StepId id) {
    while (heads_.size() <= id) {
      const Step& step = steps_[heads_.size()];
      OpFilter heads;
      if (step.kind == Is::kGuarded || step.kind == Is::kEither) {
        for (const StepId child : step.SameNodeChildren()) heads.Add(heads_[child]);
      } else if (step.kind == Is::kLeaf ||
                 (step.kind == Is::kOp && step.other_admission == Admission::kRefused)) {
        for (const OpId op : step.ops) heads.Add(op);
      } else {
        heads.AddAll();
      }
      // An explanation needs the very failures that looking ahead would spare.
      if (code_.explains) heads.AddAll();
      heads_.push_back(heads);
    }
    return heads_[id];
  }

  void ListHomes() {
    std::vector<Home>& settled = code_.settled;
    const auto covers = [&](const Home& home) { return steps_[home.step].covers; };
    const auto is_private = [&](const Home& home) { return steps_[home.step].is_private; };
    const auto covering = std::partition(settled.begin(), settled.end(), covers);
    code_.num_covering = covering - settled.begin();
    code_.num_private = std::partition(settled.begin(), covering, is_private) - settled.begin();

    code_.handles.Reserve(steps_.size());
    for (StepId id = 0; id < steps_.size(); ++id) {
      code_.homes[id].step = id;
      if (steps_[id].has_handle) code_.handles.Add(steps_[id].term, code_.homes[id]);
    }
  }

  const Program& program_;
  const std::vector<Step>& steps_;
  std::vector<Facts> facts_;
  std::vector<OpFilter> heads_;
  Slot next_slot_ = kRootSlot + 1;
  Slot next_floating_ = kNeverBound;
  Code code_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

void HandleTable::Reserve(size_t count) {
  const int bits = std::bit_width(2 * count);
  entries_.resize((size_t{1} << bits) + count);
  shift_ = 64 - bits;
}

Code Lower(const Program& program, bool explains) { return Lowering(program, explains).Run(); }

}  // namespace graft::internal
