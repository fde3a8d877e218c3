#include "lib/pattern/program.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "graft/ir/status.h"
#include "lib/pattern/placement.h"
#include "lib/support/closest.h"
#include "lib/support/strings.h"

namespace graft::internal {
namespace {

// NOLINTBEGIN(misc-no-recursion): as deep as the pattern.
class Compiler {
 public:
  explicit Compiler(const Registry& registry) : registry_(registry) {}

  absl::StatusOr<ProgramPtr> Run(const TermPtr& pattern) {
    program_.pattern = pattern;
    program_.registry = &registry_.table();
    program_.steps.reserve(16);
    program_.root = AddValue(*pattern);
    GRAFT_RETURN_IF_ERROR(status_);
    program_.root_takes_any_result = !OnSameNode(program_.root, Kind::kResult).empty();
    FindPrivateSteps();
    FindLocals();
    program_.depth = Depth();
    program_.code = Lower(program_, /*explains=*/false);
    return std::make_shared<const Program>(std::move(program_));
  }

 private:
  using Kind = Step::Kind;
  // The way from a value up to the root of a pattern: kUsers and kResults, lowest first.
  using Ascent = std::optional<std::vector<Kind>>;

  Step& step(StepId id) { return program_.steps[id]; }

  StepId Append(Step step) {
    program_.steps.push_back(std::move(step));
    return static_cast<StepId>(program_.steps.size() - 1);
  }

  StepId AddValue(const Term& term) {
    if (term.kind >= Term::Kind::kAbsent && term.kind <= Term::Kind::kTuple) {
      status_.Update(Invalid(ToString(term), " can only be an operand of an operator"));
    }
    return Add(term);
  }

  StepId Add(const Term& term) {
    if (const auto known = steps_by_handle_.find(&term); known != steps_by_handle_.end()) {
      if (term.kind == Term::Kind::kVariadic) {
        status_.Update(Invalid("the list ", ToString(term), " is used twice"));
      }
      return known->second;
    }
    const StepId id = Append(Translate(term));
    step(id).term = &term;
    step(id).has_handle = true;
    return steps_by_handle_[&term] = id;
  }

  Step Translate(const Term& term) {
    const std::vector<TermPtr>& children = term.children;
    switch (term.kind) {
      case Term::Kind::kWildcard:
        return {.kind = Kind::kWildcard};
      case Term::Kind::kInput:
        return {.kind = Kind::kLeaf, .ops = {kInputOp}};
      case Term::Kind::kConstant:
        return {.kind = Kind::kLeaf, .ops = {kConstantOp}};
      case Term::Kind::kAbsent:
        return {.kind = Kind::kAbsent};
      case Term::Kind::kOp:
        return term.ops.meaning != nullptr ? TranslateMeaning(term) : TranslateOp(term);
      case Term::Kind::kTest:
        return Guarded(term, {.kind = Kind::kTest});
      case Term::Kind::kBody:
        return Guarded(term, TranslateBody(term));
      case Term::Kind::kDominates: {
        const StepId parent = AddValue(*children[1]);
        const StepId element =
            Append({.kind = Kind::kElement, .covers = true, .children = {AddValue(*children[2])}});
        return Guarded(term, {.kind = Kind::kRegion, .children = {parent, element}});
      }
      case Term::Kind::kShared:
        return Sharing({.kind = Kind::kGuarded, .children = {AddValue(*children[0])}});
      case Term::Kind::kEither:
        return WithChildren(term, {.kind = Kind::kEither, .index = 2});
      case Term::Kind::kChain:
        return WithChildren(term, {.kind = Kind::kEither, .index = term.index});
      case Term::Kind::kResult:
        return WithChildren(term, {.kind = Kind::kResult, .index = term.index});
      case Term::Kind::kMaybe:
        return WithChildren(term, {.kind = Kind::kMaybe});
      case Term::Kind::kVariadic:
        return WithChildren(term, {.kind = Kind::kElement});
      case Term::Kind::kTuple: {
        Step tuple = {.kind = Kind::kTuple};
        for (const TermPtr& field : children) AddOperand(*field, tuple);
        return tuple;
      }
      case Term::Kind::kTogether:
        return TranslateTogether(term);
      case Term::Kind::kInvalid:
        status_.Update(Invalid(term.text));
    }
    return {};
  }

  Step WithChildren(const Term& term, Step step) {
    for (const TermPtr& child : term.children) step.children.push_back(AddValue(*child));
    return step;
  }

  Step Guarded(const Term& term, Step guard) {
    guard.term = &term;
    const StepId subject = AddValue(*term.children[0]);
    return {.kind = Kind::kGuarded, .children = {subject, Append(std::move(guard))}};
  }

  Step TranslateBody(const Term& term) {
    absl::StatusOr<ProgramPtr> body = CompileProgram(registry_, term.children[1]);
    status_.Update(body.status());
    return {.kind = Kind::kBody, .index = term.index, .body = body.value_or(nullptr)};
  }

  void AddOperand(const Term& term, Step& parent) {
    const StepId id = Add(term);
    if (step(id).kind != Kind::kTuple) {
      parent.children.push_back(id);
    } else {
      for (const StepId field : step(id).children) parent.children.push_back(field);
    }
  }

  // An alternative for each place in which operators have the meaning's operands.
  Step TranslateMeaning(const Term& term) {
    const std::vector<Placement> placements = PlacementsOf(registry_.table(), term);
    Step either = {.kind = Kind::kEither, .index = static_cast<int>(placements.size())};
    for (const Placement& placement : placements) {
      Step op = {.kind = Kind::kOp, .covers = true, .term = &term};
      op.any_operands = term.children.empty();
      for (const Term* operand : placement.operands) {
        if (operand == nullptr) {
          operand = program_.fillers.emplace_back(maybe(wildcard()).term()).get();
        }
        AddOperand(*operand, op);
      }
      FindList(term, op);
      op.ops = placement.ops;
      if (op.index < 0) op.open_operands = std::max<int>(placement.most - op.children.size(), 0);
      Tabulate(term, op);
      if (placements.size() == 1) return op;
      either.children.push_back(Append(std::move(op)));
    }
    return either;
  }

  Step TranslateOp(const Term& term) {
    Step op = {.kind = Kind::kOp, .covers = true};
    op.any_operands = term.any_operands;
    for (const TermPtr& operand : term.children) AddOperand(*operand, op);
    const int required = FindList(term, op);
    const bool is_open = op.any_operands || op.index >= 0;
    Admit(term, required, is_open ? OpDef::kAnyNumber : static_cast<int>(op.children.size()), op);
    Tabulate(term, op);
    return op;
  }

  // Gives the least number of operands that the step matches.
  int FindList(const Term& term, Step& op) {
    int required = 0;
    for (int i = 0; i < std::ssize(op.children); ++i) {
      const Kind kind = step(op.children[i]).kind;
      if (kind == Kind::kElement && op.index >= 0) {
        status_.Update(Invalid(ToString(term), " has more than one variadic list"));
      }
      if (kind == Kind::kElement) op.index = i;
      if (kind != Kind::kElement && kind != Kind::kMaybe && kind != Kind::kAbsent) {
        required = op.index < 0 ? i + 1 : i;
      }
    }
    return required;
  }

  // Resolves the operators of `term`, which gives them `fewest` to `most` operands.
  void Admit(const Term& term, int fewest, int most, Step& op) {
    const OpChoice& choice = term.ops;
    const Registry::Table& table = registry_.table();
    const auto fits = [&](const OpDef& def) {
      return fewest <= def.max_operands && most >= def.min_operands;
    };
    auto& ids = op.ops;
    for (const std::string& name : choice.names) {
      ids.push_back(table.Find(name));
      const OpDef& def = *table.ops[ids.back()];
      if (ids.back() < kFirstOperator) {
        status_.Update(UnknownOp(name));
      } else if (!fits(def)) {
        status_.Update(Invalid(ToString(term), " has the wrong number of operands: ", name,
                               most < def.min_operands ? " takes at least " : " takes at most ",
                               most < def.min_operands ? def.min_operands : def.max_operands));
      }
    }
    for (size_t id = kFirstOperator; choice.names.empty() && id < table.ops.size(); ++id) {
      const OpDef& def = *table.ops[id];
      if (def.has(choice.traits) && (choice.symbol == 0 || choice.symbol == def.symbol) &&
          fits(def)) {
        ids.push_back(static_cast<OpId>(id));
      }
    }
    if (choice.symbol != 0 && ids.empty()) {
      status_.Update(Invalid("no registered operator has the symbol ", HeadToString(term)));
    }
  }

  void Tabulate(const Term& term, Step& op) {
    const OpChoice& choice = term.ops;
    const Registry::Table& table = registry_.table();
    const bool can_swap = (op.index >= 0 ? op.index : std::ssize(op.children)) >= 2;
    const auto admission = [&](bool is_commutative) {
      return can_swap && choice.commutative.value_or(is_commutative) ? Admission::kEitherOrder
                                                                     : Admission::kInOrder;
    };
    auto& ids = op.ops;
    if (choice.names.empty() && choice.symbol == 0 && choice.traits == Trait::kNone &&
        choice.meaning == nullptr) {
      op.other_admission = admission(false);
    }
    op.can_swap = op.other_admission == Admission::kEitherOrder;
    // An operator pattern that takes all others lists none, and so refuses just leaves.
    std::ranges::sort(ids);
    op.admissions.resize(ids.empty() ? kFirstOperator : ids.back() + 1);
    for (const OpId id : ids) {
      const Admission own = admission(table.ops[id]->has(Trait::kCommutative));
      op.admissions[id] = own;
      op.can_swap = op.can_swap || own == Admission::kEitherOrder;
    }
  }

  absl::Status UnknownOp(const std::string& name) const {
    if (name == "constant") return Invalid("constants are matched by is_constant, not is_op");
    if (name == "input") return Invalid("inputs are matched by is_var, not is_op");
    std::vector<std::string_view> known;
    for (const OpDef* op : registry_.ops()) known.emplace_back(op->name);
    const std::string hint = DidYouMean(name, known);
    return Invalid("the operator ", name, " is not registered",
                   hint.empty() ? "; a custom one must be added to the Registry" : hint);
  }

  // The steps of this kind that can bind the same node as `top`.
  Step::Ids OnSameNode(StepId top, Kind kind) {
    Step::Ids found;
    std::vector<bool> reached(top + 1);
    reached[top] = true;
    for (StepId id = top + 1; id-- > 0;) {
      if (!reached[id]) continue;
      if (step(id).kind == kind) found.push_back(id);
      for (const StepId child : step(id).SameNodeChildren()) reached[child] = true;
    }
    return found;
  }

  Step Sharing(Step step) {
    step.shares = OnSameNode(step.children[0], Kind::kOp);
    return step;
  }

  // A step is private if there is a way to it that is neither a root's nor through `shared`.
  void FindPrivateSteps() {
    std::vector<bool> exposed(program_.steps.size());
    for (StepId id = program_.root + 1; id-- > 0;) {
      Step& parent = step(id);
      parent.is_private = parent.kind == Kind::kOp && exposed[id];
      const size_t same = parent.SameNodeChildren().size();
      const std::span<const StepId> branches = parent.Branches();
      for (size_t i = 0; i < branches.size(); ++i) {
        if (i >= same || (exposed[id] && parent.shares.empty())) exposed[branches[i]] = true;
      }
    }
  }

  // For each step, the one way from `anchor` up to it, if every match of it binds `anchor`.
  std::vector<Ascent> AscentsFrom(StepId anchor) {
    std::vector<Ascent> ascents(program_.steps.size());
    ascents[anchor].emplace();
    for (StepId id = anchor + 1; id < ascents.size(); ++id) {
      Ascent& ascent = ascents[id];
      const std::span<const StepId> same = step(id).SameNodeChildren();
      if (!same.empty() && std::ranges::all_of(same, [&](StepId child) {
            return ascents[child] == ascents[same[0]];
          })) {
        ascent = ascents[same[0]];
        if (ascent && step(id).kind == Kind::kResult) ascent->push_back(Kind::kResults);
      }
      if (step(id).kind != Kind::kOp) continue;
      for (const StepId child : step(id).children) {
        const Ascent& lower = ascents[child];
        if (lower && (!ascent || lower->size() < ascent->size())) ascent = lower;
      }
      if (ascent) ascent->push_back(Kind::kUsers);
    }
    return ascents;
  }

  Step TranslateTogether(const Term& term) {
    std::vector<StepId> roots;
    roots.reserve(term.children.size());
    for (const TermPtr& root : term.children) roots.push_back(AddValue(*root));
    Step together = Sharing({.kind = Kind::kTogether, .children = {roots[0]}});
    for (size_t i = 1; i < roots.size(); ++i) {
      Ascent best;
      StepId best_anchor = 0;
      for (StepId anchor = 0; anchor <= roots[i]; ++anchor) {
        if (step(anchor).kind > Kind::kResult) continue;
        const std::vector<Ascent> ascents = AscentsFrom(anchor);
        const Ascent& ascent = ascents[roots[i]];
        const bool is_bound = std::ranges::any_of(std::span(roots).first(i), [&](StepId earlier) {
          return ascents[earlier].has_value();
        });
        if (!is_bound || !ascent || (best && best->size() <= ascent->size())) continue;
        best = ascent;
        best_anchor = anchor;
      }
      if (!best) {
        status_.Update(Invalid("root ", i, " of ", ToString(term),
                               " shares no handle with the roots before it"));
        break;
      }
      StepId next =
          Append(Sharing({.kind = Kind::kOtherRoot, .children = {roots[i]}, .term = &term}));
      for (auto kind = best->rbegin(); kind != best->rend(); ++kind) {
        next = Append({.kind = *kind, .children = {next}, .term = &term});
      }
      together.children.push_back(Append(
          {.kind = Kind::kAnchor, .index = static_cast<int>(best_anchor), .children = {next}}));
    }
    return together;
  }

  std::vector<bool> Reach(StepId top, StepId barrier) {
    std::vector<bool> reached(program_.steps.size());
    reached[top] = true;
    for (StepId id = top + 1; id-- > 0;) {
      if (!reached[id] || id == barrier) continue;
      for (const StepId child : step(id).children) reached[child] = true;
    }
    return reached;
  }

  void FindLocals() {
    for (StepId element = 0; element < program_.steps.size(); ++element) {
      if (step(element).kind != Kind::kElement) continue;
      step(element).is_independent = true;
      if (step(element).children.empty()) continue;
      const std::vector<bool> inside = Reach(element, kNoStep);
      const std::vector<bool> outside = Reach(program_.root, element);
      for (StepId id = 0; id < element; ++id) {
        if (inside[id] && outside[id]) step(element).is_independent = false;
        if (inside[id] && !outside[id]) step(element).locals.push_back(id);
      }
    }
  }

  int Depth() {
    std::vector<int> depths(program_.steps.size());
    for (StepId id = 0; id < depths.size(); ++id) {
      for (const StepId child : step(id).children) depths[id] = std::max(depths[id], depths[child]);
      depths[id] += step(id).covers ? 1 : 0;
    }
    return depths[program_.root];
  }

  const Registry& registry_;
  Program program_;
  absl::flat_hash_map<const Term*, StepId> steps_by_handle_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<ProgramPtr> CompileProgram(const Registry& registry, const TermPtr& pattern) {
  return Compiler(registry).Run(pattern);
}
// NOLINTEND(misc-no-recursion)

std::optional<std::vector<OpId>> RootOperators(const Program& program) {
  std::vector<OpId> ops;
  for (std::vector<StepId> pending = {program.root}; !pending.empty();) {
    const Step& step = program.steps[pending.back()];
    pending.pop_back();
    const std::span<const StepId> same = step.SameNodeChildren();
    pending.insert(pending.end(), same.begin(), same.end());
    if (!same.empty()) continue;
    if (step.kind != Step::Kind::kOp || step.other_admission != Admission::kRefused) return {};
    ops.insert(ops.end(), step.ops.begin(), step.ops.end());
  }
  return ops;
}

ProgramPtr Explaining(const Program& program) {
  auto copy = std::make_shared<Program>(program);
  copy->code = Lower(program, /*explains=*/true);
  return copy;
}

}  // namespace graft::internal
