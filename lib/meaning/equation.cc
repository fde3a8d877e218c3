#include <algorithm>
#include <bit>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "graft/meaning/builders.h"
#include "graft/meaning/syntax.h"
#include "lib/pattern/term.h"
#include "lib/support/strings.h"

namespace graft::kit {
namespace {

using internal::Term;
using internal::TermPtr;

// Stages the replacement of one match.
// NOLINTBEGIN(misc-no-recursion): as deep as the replacement.
class Instance {
 public:
  Instance(const Match& match, Edit& edit) : match_(match), edit_(edit) {}

  const absl::Status& status() const { return status_; }

  Value Make(const TermPtr& term) {
    if (const Pattern handle(term); match_.has(handle)) return match_[handle];
    if (const auto known = made_.find(term.get()); known != made_.end()) return known->second;
    const Value value = MakeNew(*term, {});
    return made_[term.get()] = value;
  }

 private:
  Value MakeNew(const Term& term, const Attrs& attrs) {
    if (term.kind == Term::Kind::kAbsent) return {};
    if (term.kind == Term::Kind::kOp) return MakeOp(term, attrs);
    if (term.kind != Term::Kind::kTest) return Refuse(term);
    if (term.wish.kind() == Attr::Kind::kTensor) return edit_.Constant(term.wish.as_tensor());
    if (term.wish.kind() != Attr::Kind::kFloat) {
      if (match_.has(Pattern(term.children[0]))) return Make(term.children[0]);
      return MakeNew(*term.children[0], WishedAttrs(term).With(attrs));
    }
    const Type& type = match_.root().type();
    const double number = term.wish.as_float();
    const Tensor scalar = Tensor::FromDoubles({type.dtype(), {}}, {&number, 1});
    if (type.is_quantized() || (!IsFloat(type.dtype()) && scalar.splat() != number)) {
      edit_.Abandon("the element type cannot hold a number of the replacement");
    }
    return edit_.Constant(scalar);
  }

  Value MakeOp(const Term& term, const Attrs& attrs) {
    Values operands;
    for (const TermPtr& child : term.children) operands.push_back(Make(child));
    const internal::OpChoice& ops = term.ops;
    if (ops.names.size() == 1) return edit_.Op(ops.names[0], operands, attrs);
    if (ops.meaning != &internal::kMeaningId<Arithmetic> || !std::has_single_bit(ops.kinds)) {
      return Refuse(term);
    }
    const auto kind = static_cast<Arithmetic::Kind>(std::countr_zero(ops.kinds));
    return Build(edit_, Arithmetic{kind, operands});
  }

  Value Refuse(const Term& term) {
    status_.Update(Invalid("the replacement has ", ToString(term),
                           ", which the match does not bind and which is not one operator"));
    return {};
  }

  const Match& match_;
  Edit& edit_;
  absl::flat_hash_map<const Term*, Value> made_;
  absl::Status status_;
};
// NOLINTEND(misc-no-recursion)

// Even a constant of one element can raise the rank.
bool DropsABroadcast(const Match& match, Value result) {
  if (result.rank() != match.root().type().rank()) return true;
  return std::ranges::any_of(match.covered(), [&](Node node) {
    return node.has(Trait::kElementwise) &&
           std::ranges::any_of(node.operands(), [&](Value operand) {
             return StoredConstant(operand) != nullptr && Enlarges(operand, result);
           });
  });
}

}  // namespace

Rule Equation(std::string name, const Pattern& pattern, const Pattern& replacement,
              RuleOptions options) {
  const auto rewrite = [replacement](const Match& match, Edit& edit) -> Outcome {
    Instance instance(match, edit);
    const Value old = match.root(), value = instance.Make(replacement.term());
    if (!instance.status().ok()) return instance.status();
    if (!edit.status().ok()) return edit.status();
    if (DropsABroadcast(match, value)) return Decline("the result would have another shape");
    if (match.has(replacement)) return Forward(edit, old, value);
    return Unify(old.type(), value.type()) ? edit.Replace(old, value) : Decline("the types differ");
  };
  return {std::move(name), pattern, rewrite, options};
}

}  // namespace graft::kit
