// Rewrites that hand a conversion over to whoever calls the model.

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "tflite/families.h"

namespace graft::patterns::tfl {
namespace {

Permutation ToNhwc() { return Permutation({0, 2, 3, 1}); }

// The index of the graph output that is the only use of `value`, or -1.
int OnlyOutput(Value value) {
  if (!value.has_one_use()) return -1;
  const Use use = *value.uses().begin();
  return use.user ? -1 : use.index;
}

// quantize(input) -> a quantized input
Rule StripInputQuantize() {
  auto input = is_var().has_dtype(DType::kFloat32).has_uses(1);
  return Rule(
      "StripInputQuantize", is_op("tfl.quantize")(input),
      [=](const Match& match, Edit& edit) -> Outcome {
        if (!IsEntryPoint(edit)) return Decline("other graphs call this one");
        if (match.root().result().is_output()) return Decline("nothing else happens to the input");
        const Type type = match.root().type().WithShape(match[input].shape());
        return edit.Replace(match.root(), edit.ReplaceInput(match[input], type));
      },
      kInterface);
}

// an output dequantize(x) -> the output x
Rule StripOutputDequantize() {
  auto x = wildcard().is_quantized();
  return Rule(
      "StripOutputDequantize", is_op("tfl.dequantize")(x),
      [=](const Match& match, Edit& edit) -> Outcome {
        const int index = OnlyOutput(match.root());
        if (index < 0 || !IsEntryPoint(edit))
          return Decline("it is not just an output of the model");
        if (match[x].is_input() || match[x].is_output()) return Decline("x is in the interface");
        edit.SetOutput(index, match[x]);
        return Accept();
      },
      kInterface);
}

// Whether a transpose by `p` lies beyond `start`, with only operators free of layout between.
// `next` gives the neighbours of a node in the direction of the search.
template <typename Next>
bool Reaches(Node start, const Permutation& p, Next next) {
  absl::flat_hash_set<Node> seen = {start};
  for (std::vector<Node> pending = {start}; !pending.empty();) {
    const Node node = pending.back();
    pending.pop_back();
    if (As<Transpose>(node).value_or(Transpose()).permutation == p) return true;
    const auto layout = LayoutOf(node);
    const bool keeps_axes = layout && layout->rank == 4 && layout->dropped.empty();
    if (!keeps_axes && !node.result().is_input()) continue;
    for (const Node neighbour : next(node)) {
      if (neighbour && seen.insert(neighbour).second) pending.push_back(neighbour);
    }
  }
  return false;
}

std::vector<Node> UsersOf(Node node) {
  std::vector<Node> users;
  for (const Value result : node.results()) {
    for (const Use use : result.uses()) users.push_back(use.user);
  }
  return users;
}

std::vector<Node> ProducersOf(Node node) {
  std::vector<Node> producers;
  for (const Value operand : node.operands()) producers.push_back(operand.node());
  return producers;
}

// an input that is transposed to NHWC later on -> transpose(an NHWC input)
Rule MakeInputNhwc() {
  auto input = is_var().has_rank(4);
  return Rule(
      "MakeInputNhwc", input,
      [=](const Match& match, Edit& edit) -> Outcome {
        const Value old = match[input];
        if (!IsEntryPoint(edit) || old.is_output() || !Reaches(old.node(), ToNhwc(), UsersOf)) {
          return Decline("it is no NCHW input of the model");
        }
        const Value image = edit.ReplaceInput(old, ToNhwc().Apply(old.type()));
        if (Attrs notes = old.annotations(); notes[kStoredShape].as_ints().size() == 4) {
          const auto stored = notes[kStoredShape].as_ints();
          notes.Set(kStoredShape, Attr::Ints(ToNhwc().Apply(Dims(stored.begin(), stored.end()))));
          edit.SetAnnotations(image, notes);
        }
        return edit.Replace(old, Build(edit, Transpose{image, ToNhwc().Inverse()}));
      },
      kInterface);
}

// an output that was transposed from NHWC earlier on -> transpose(that output)
Rule MakeOutputNhwc() {
  const auto rewrite = [](const Match& match, Edit& edit) -> Outcome {
    const Value old = match.root();
    if (!old.is_output() || !IsEntryPoint(edit) ||
        !Reaches(match.root(), ToNhwc().Inverse(), ProducersOf)) {
      return Decline("it is no NCHW output of the model");
    }
    for (const auto [user, index] : old.uses()) {
      if (!user) edit.SetOutput(index, Build(edit, Transpose{old, ToNhwc()}));
    }
    return Accept();
  };
  return Rule("MakeOutputNhwc", is_op().has_rank(4), rewrite, kInterface);
}

Stage Once(const Rule& rule) {
  Stage stage = ForTflite({rule});
  stage.repeat = Repeat::kOnce;
  stage.joins_previous = false;
  return stage;
}

}  // namespace

Pass StripBoundaryQuantization() {
  return {
      .name = "StripBoundaryQuantization",
      .index = 135,
      .description = "Makes float inputs and outputs quantized, where the model converts them",
      .stages = {ForTflite({StripInputQuantize(), StripOutputDequantize()})},
  };
}

Pass ConvertInterfaceToNhwc() {
  return {
      .name = "ConvertInterfaceToNhwc",
      .index = 136,
      .description = "Makes NCHW inputs and outputs NHWC, where the model transposes them",
      .stages = {Once(MakeOutputNhwc()), Once(MakeInputNhwc())},
      .post_hooks = {"MoveTransposes"},
  };
}

}  // namespace graft::patterns::tfl
