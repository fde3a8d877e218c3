// The passes that act on proved shapes. Each proves them for the whole module.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "generic/input_shapes.h"
#include "generic/passes.h"
#include "generic/shape_analysis.h"
#include "graft/graft.h"
#include "graft/ir/limits.h"
#include "graft/patterns/generic.h"

namespace graft::patterns {
namespace {

constexpr const char* kInputShapes = "input-shapes";
constexpr const char* kIgnoreCustom = "ignore-custom-operators";

struct Proof {
  ShapeFacts facts;
  // Whether an input got a size that the file rules out, which voids the sizes stated for results.
  bool resized = false;
  absl::flat_hash_set<const Graph*> retyped = {};
};

// The concrete shape that a file holds beside a dynamic one.
Shape StoredShape(Value value) {
  const Attr& stored = value.annotations()[kStoredShape];
  if (!stored.is_none()) return Shape(stored.as_ints());
  Dims dims = value.shape().dims();
  std::ranges::replace(dims, kDynamic, 1);
  return dims;
}

// What counts for a result that no type rule can speak for.
enum class Trust : bool { kNothing, kStatedShapes };

// What holds for every size of the inputs' dynamic dimensions. It never fails.
ShapeFacts ProveForAnySize(const Module& module, Trust trust) {
  const auto fallback = [=](Value result, const absl::Status& /*why*/) {
    return trust == Trust::kStatedShapes ? result.shape() : Shape::Unranked();
  };
  return ShapeFacts::Prove(module, {&Value::shape, fallback}).value_or(ShapeFacts());
}

// The proof waits until a rule asks for it, as many models give no occasion.
const ShapeFacts& FactsForAnySize(const Edit& edit, Trust trust) {
  auto& proofs = edit.context().state<std::array<std::optional<ShapeFacts>, 2>>();
  std::optional<ShapeFacts>& facts = proofs[static_cast<size_t>(trust)];
  if (!facts) facts = ProveForAnySize(*edit.graph().module(), trust);
  return *facts;
}

std::string NameAndPlace(Node node) { return absl::StrCat(node.op().name, " at ", Label(node)); }

absl::StatusOr<Shape> ShapeWithoutRule(Value result, const absl::Status& why, bool resized,
                                       Context& context) {
  const Node node = result.node();
  const std::string reason(why.message());
  if (IsCustom(node)) {
    if (context.option(kIgnoreCustom).as_bool()) {
      return result.shape().has_rank() ? StoredShape(result) : result.shape();
    }
    return absl::FailedPreconditionError(absl::StrCat(
        "the shapes of the custom operator ", NameAndPlace(node),
        " cannot be inferred; to trust those in the file, give --shape-inference-", kIgnoreCustom));
  }
  if (!absl::IsUnimplemented(why) || resized) {
    return absl::Status(why.code(), absl::StrCat(NameAndPlace(node), ": ", reason));
  }
  context.Warn(absl::StrCat(reason, ", so its results keep the shapes that the file states"));
  return result.shape();
}

absl::Status ProveForGivenSizes(Module& module, Context& context) {
  GRAFT_ASSIGN_OR_RETURN(const auto given,
                         ParseInputShapes(module, context.option(kInputShapes).as_string()));
  const bool resized = std::ranges::any_of(
      given, [](const auto& entry) { return !Unify(entry.first.shape(), entry.second); });
  const auto input = [&](Value value) {
    if (const auto found = given.find(value); found != given.end()) return found->second;
    return DialectOf(value.graph()).stores_shapes ? StoredShape(value) : value.shape();
  };
  const auto fallback = [&](Value result, const absl::Status& why) {
    return ShapeWithoutRule(result, why, resized, context);
  };
  GRAFT_ASSIGN_OR_RETURN(ShapeFacts facts, ShapeFacts::Prove(module, {input, fallback}));
  context.state<Proof>() = {std::move(facts), resized};
  return absl::OkStatus();
}

std::vector<Value> InputsAndResults(const Graph& graph) {
  std::vector<Value> values = graph.inputs();
  for (const Node node : graph.operators()) {
    for (const Value result : node.results()) values.push_back(result);
  }
  return values;
}

void SetShape(Edit& edit, Value value, const Shape& shape) {
  edit.SetType(value, value.type().WithShape(shape));
  if (value.annotations().Find(kStoredShape) == nullptr) return;
  if (shape.is_static() || !Unify(shape, StoredShape(value))) {
    Attrs annotations = value.annotations();
    annotations.Erase(kStoredShape);
    edit.SetAnnotations(value, annotations);
  }
}

// Sizes that change must change together, so this rule retypes a whole graph at its first node.
Rule AdoptProvedShapes() {
  return Rule("AdoptProvedShapes", wildcard(), [](const Match&, Edit& edit) -> Outcome {
    Proof& proof = edit.context().state<Proof>();
    if (!proof.retyped.insert(&edit.graph()).second) return Decline("the graph is retyped already");
    for (const Value value : InputsAndResults(edit.graph())) {
      const eval::Fact* fact = proof.facts.Find(value);
      if (fact == nullptr) continue;
      Shape shape = fact->type.shape();
      if (!proof.resized) shape = Unify(shape, value.shape()).value_or(shape);
      if (shape.is_static() && (shape.num_elements() < 0 || shape.num_elements() > kMaxElements)) {
        return absl::InvalidArgumentError(absl::StrCat(Label(value), " would have the shape ",
                                                       ToString(shape), ", beyond the limit of ",
                                                       kMaxElements, " elements"));
      }
      SetShape(edit, value, shape);
    }
    // The remaining users must agree to the new sizes too.
    for (const Node node : edit.graph().operators()) {
      if (node.num_results() == 0 && node.num_operands() > 0)
        edit.SetOperand(node, 0, node.operand(0));
    }
    for (int i = 0; i < edit.graph().num_outputs(); ++i)
      edit.SetOutput(i, edit.graph().output(i).value);
    return Accept();
  });
}

// Names the places where a dynamic shape first arises from static ones.
absl::Status ReportDynamicShapes(Module& module, Context& context) {
  const ShapeFacts& facts = context.state<Proof>().facts;
  const auto is_dynamic = [](Value value) {
    const bool is_handle = value.dtype() == DType::kResource || value.dtype() == DType::kVariant;
    return value && !is_handle && !value.shape().is_static();
  };
  for (int i = 0; i < module.num_graphs(); ++i) {
    for (const Value value : InputsAndResults(module.graph(i))) {
      const Node node = value.node();
      if (facts.Find(value) == nullptr || !is_dynamic(value) || node.has(Trait::kStorage) ||
          std::ranges::any_of(node.operands(), is_dynamic)) {
        continue;
      }
      context.Warn(absl::StrCat(
          Label(value), " stays dynamic, ", ToString(value.shape()), ": ",
          node.is_operator()
              ? absl::StrCat("the shape that ", node.op().name, " gives depends on data")
              : absl::StrCat("it is an input of the graph \"", module.graph(i).name(),
                             "\" whose size varies")));
    }
  }
  return absl::OkStatus();
}

bool IsDynamic(Value value) { return !value.shape().is_static(); }

bool HasDynamicResult(Value first) {
  return IsDynamic(first) || std::ranges::any_of(first.node().results(), IsDynamic);
}

// Makes dimensions static that are the same at every size of the inputs.
Rule NarrowShape() {
  const auto rewrite = [](const Match& match, Edit& edit) -> Outcome {
    const ShapeFacts& facts = FactsForAnySize(edit, Trust::kNothing);
    bool narrows = false;
    for (const Value result : match.root().results()) {
      const eval::Fact* fact = facts.Find(result);
      if (fact == nullptr || fact->type.shape() == result.shape()) continue;
      const std::optional<Shape> shape = Unify(fact->type.shape(), result.shape());
      if (!shape || *shape == result.shape() || result.is_output()) continue;
      SetShape(edit, result, *shape);
      narrows = true;
    }
    return narrows ? Accept() : Decline("nothing more is known");
  };
  return Rule("NarrowShape", is_op().where("of a dynamic shape", HasDynamicResult), rewrite,
              {.is_local = true});
}

// shape(x)[i] -> constant, and any other integer that is the same at every size of the inputs
Rule FoldKnownIntegers() {
  const auto rewrite = [](const Match& match, Edit& edit) -> Outcome {
    bool folds = false;
    for (const Value result : match.root().results()) {
      if (result.dtype() != match.root().type().dtype() || !result.has_uses()) continue;
      const eval::Fact* fact = FactsForAnySize(edit, Trust::kNothing).Find(result);
      if (fact == nullptr || !fact->value || !Unify(fact->value->type(), result.type())) continue;
      edit.Replace(result, edit.Constant(*fact->value));
      folds = true;
    }
    return folds ? Accept() : Decline("its value is not known");
  };
  const auto integers = is_op(Trait::kPure).has_dtype({DType::kInt32, DType::kInt64});
  const auto truths = is_op(Trait::kPure | Trait::kTakesSymbols).has_dtype(DType::kBool);
  return Rule("FoldKnownIntegers", integers.is_quantized(false) | truths, rewrite);
}

}  // namespace

bool HasProvedShape(const Edit& edit, Value value) {
  return edit.graph().module() != nullptr &&
         FactsForAnySize(edit, Trust::kStatedShapes).ShapeOf(value) == value.shape();
}

Pass ShapeInference() {
  return {
      .name = "ShapeInference",
      .index = 2,
      .description = "Infers every shape, and makes dynamic shapes static",
      .stages = {{.rules = {AdoptProvedShapes()}, .function = ProveForGivenSizes},
                 {.function = ReportDynamicShapes}},
      .options = {{kInputShapes,
                   "Shapes separated by ';', in input order or as NAME=SHAPE; an input left out "
                   "keeps the size stored in the file",
                   ""},
                  {kIgnoreCustom, "Trust the stored output shapes of custom operators", false}},
  };
}

Pass RefineShapes() {
  return {.name = "RefineShapes",
          .index = 102,
          .description = "Folds shape arithmetic as far as dynamic dimensions, which stay, allow",
          .stages = {{.rules = {NarrowShape()}},
                     {.rules = {FoldKnownIntegers()}, .order = Order::kConsumersFirst},
                     SymbolStage()}};
}

}  // namespace graft::patterns
