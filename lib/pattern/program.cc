#include "lib/pattern/program.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "graft/ir/status.h"
#include "lib/support/closest.h"
#include "lib/support/strings.h"

namespace graft::internal {
namespace {

using Kind = Step::Kind;

// The way from a value up to the root of a pattern: kUsers and kResults, lowest first.
using Ascent = std::optional<std::vector<Kind>>;

// NOLINTBEGIN(misc-no-recursion): as deep as the pattern.
class Compiler {
 public:
  explicit Compiler(const Registry& registry) : registry_(registry) {}

  absl::StatusOr<Program> Run(const TermPtr& pattern) {
    program_.pattern = pattern;
    program_.registry = &registry_.table();
    program_.root = AddValue(*pattern);
    program_.cut = Append({.kind = Kind::kCut});
    GRAFT_RETURN_IF_ERROR(status_);
    ForSameNode(program_.root,
                [&](Step& step) { program_.root_takes_any_result |= step.kind == Kind::kResult; });
    FindLocals();
    program_.depth = Depth();
    program_.route = PlanRoute(program_);
    for (StepId id = 0; id < program_.steps.size(); ++id) step(id).heads = HeadsOf(id);
    return std::move(program_);
  }

 private:
  Step& step(StepId id) { return program_.steps[id]; }

  // Children are appended before their parents.
  StepId Append(Step step, const Term* handle = nullptr) {
    const auto id = static_cast<StepId>(program_.steps.size());
    if (handle != nullptr) step.term = handle;
    program_.steps.push_back(std::move(step));
    program_.handles.push_back(handle);
    if (handle != nullptr) program_.steps_by_handle[handle] = id;
    return id;
  }

  StepId AddValue(const Term& term) {
    if (term.kind >= Term::Kind::kAbsent && term.kind <= Term::Kind::kTuple) {
      status_.Update(Invalid(ToString(term), " can only be an operand of an operator"));
    }
    return Add(term);
  }

  StepId Add(const Term& term) {
    const StepId known = program_.FindByHash(&term);
    if (known == kNoStep) return Append(Translate(term), &term);
    if (term.kind == Term::Kind::kVariadic) {
      status_.Update(Invalid("the list ", ToString(term), " is used twice"));
    }
    return known;
  }

  Step Translate(const Term& term) {
    const std::vector<TermPtr>& children = term.children;
    switch (term.kind) {
      case Term::Kind::kWildcard:
        return {.kind = Kind::kWildcard};
      case Term::Kind::kInput:
        return {.kind = Kind::kLeaf, .op = kInputOp};
      case Term::Kind::kConstant:
        return {.kind = Kind::kLeaf, .op = kConstantOp};
      case Term::Kind::kAbsent:
        return {.kind = Kind::kAbsent};
      case Term::Kind::kOp:
        return TranslateOp(term);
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
        return {.kind = Kind::kGuarded, .children = {Share(AddValue(*children[0]))}};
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
    absl::StatusOr<Program> body = CompileProgram(registry_, term.children[1]);
    status_.Update(body.status());
    if (!body.ok()) return {};
    return {.kind = Kind::kBody,
            .index = term.index,
            .body = std::make_shared<const Program>(*std::move(body))};
  }

  void AddOperand(const Term& term, Step& parent) {
    const StepId id = Add(term);
    if (step(id).kind != Kind::kTuple) {
      parent.children.push_back(id);
    } else {
      for (const StepId field : step(id).children) parent.children.push_back(field);
    }
  }

  Step TranslateOp(const Term& term) {
    Step op = {.kind = Kind::kOp, .covers = true, .is_private = true};
    op.any_operands = term.any_operands;
    for (const TermPtr& operand : term.children) AddOperand(*operand, op);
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
    const bool is_open = op.any_operands || op.index >= 0;
    Admit(term, required, is_open ? OpDef::kAnyNumber : static_cast<int>(op.children.size()), op);
    return op;
  }

  // Resolves the operators of `term`, which gives them `fewest` to `most` operands.
  void Admit(const Term& term, int fewest, int most, Step& op) {
    const OpChoice& choice = term.ops;
    const Registry::Table& table = registry_.table();
    const bool can_swap = (op.index >= 0 ? op.index : std::ssize(op.children)) >= 2;
    const auto admission = [&](bool is_commutative) {
      return can_swap && choice.commutative.value_or(is_commutative) ? Admission::kEitherOrder
                                                                     : Admission::kInOrder;
    };
    const auto fits = [&](const OpDef& def) {
      return fewest <= def.max_operands && most >= def.min_operands;
    };
    std::vector<OpId> ids;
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
    if (choice.names.empty() && choice.symbol == 0 && choice.traits == Trait::kNone) {
      op.other_admission = admission(false);
    }
    if (ids.size() == 1 && op.other_admission == Admission::kRefused) {
      op.op = ids[0];
      op.admission = admission(table.ops[op.op]->has(Trait::kCommutative));
      return;
    }
    op.admissions.resize(table.ops.size());
    for (const OpId id : ids)
      op.admissions[id] = admission(table.ops[id]->has(Trait::kCommutative));
  }

  absl::Status UnknownOp(const std::string& name) const {
    if (name == "constant") return Invalid("constants are matched by is_constant, not is_op");
    if (name == "input") return Invalid("inputs are matched by is_var, not is_op");
    std::vector<std::string_view> known;
    for (const OpDef* op : registry_.ops()) known.emplace_back(op->name);
    return Invalid("the operator ", name, " is not registered", DidYouMean(name, known));
  }

  // The children that bind the same node as their parent.
  std::span<const StepId> SameNodeChildren(StepId id) {
    const std::span<const StepId> children = step(id).children;
    switch (step(id).kind) {
      case Kind::kEither:
        return children.first(step(id).index);
      case Kind::kGuarded:
      case Kind::kResult:
      case Kind::kTogether:
        return children.first(1);
      default:
        return {};
    }
  }

  void ForSameNode(StepId top, const std::function<void(Step&)>& visit) {
    std::vector<bool> reached(top + 1);
    reached[top] = true;
    for (StepId id = top + 1; id-- > 0;) {
      if (!reached[id]) continue;
      visit(step(id));
      for (const StepId child : SameNodeChildren(id)) reached[child] = true;
    }
  }

  StepId Share(StepId id) {
    ForSameNode(id, [](Step& step) { step.is_private = false; });
    return id;
  }

  // For each step, the one way from `anchor` up to it, if every match of it binds `anchor`.
  std::vector<Ascent> AscentsFrom(StepId anchor) {
    std::vector<Ascent> ascents(program_.steps.size());
    ascents[anchor].emplace();
    for (StepId id = anchor + 1; id < ascents.size(); ++id) {
      Ascent& ascent = ascents[id];
      const std::span<const StepId> same = SameNodeChildren(id);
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
    for (const TermPtr& root : term.children) roots.push_back(Share(AddValue(*root)));
    Step together = {.kind = Kind::kTogether, .children = {roots[0]}};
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
      StepId next = Append({.kind = Kind::kOtherRoot, .children = {roots[i]}, .term = &term});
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
      const std::vector<bool> inside = Reach(element, kNoStep);
      const std::vector<bool> outside = Reach(program_.root, element);
      step(element).is_independent = true;
      for (StepId id = 0; id < element; ++id) {
        if (inside[id] && outside[id]) step(element).is_independent = false;
        if (inside[id] && !outside[id]) step(element).locals.push_back(id);
      }
    }
  }

  OpFilter HeadsOf(StepId id) {
    const Step& top = step(id);
    OpFilter heads;
    if (top.kind == Kind::kGuarded || top.kind == Kind::kEither) {
      for (const StepId child : SameNodeChildren(id)) heads.Add(step(child).heads);
      return heads;
    }
    const bool names_ops = top.kind == Kind::kLeaf || top.kind == Kind::kOp;
    if (!names_ops || top.other_admission != Admission::kRefused) return OpFilter::All();
    if (top.op != kNoOp) heads.Add(top.op);
    for (size_t op = 0; op < top.admissions.size(); ++op) {
      if (top.admissions[op] != Admission::kRefused) heads.Add(static_cast<OpId>(op));
    }
    return heads;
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
  absl::Status status_;
};

}  // namespace

absl::StatusOr<Program> CompileProgram(const Registry& registry, const TermPtr& pattern) {
  return Compiler(registry).Run(pattern);
}
// NOLINTEND(misc-no-recursion)

StepId Program::FindByHash(const Term* handle) const {
  const auto found = steps_by_handle.find(handle);
  return found == steps_by_handle.end() ? kNoStep : found->second;
}

}  // namespace graft::internal
