// What only training or unknown shapes need.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "relay/families.h"

namespace graft::patterns::relay {
namespace {

// dropout(x).0 -> x
Rule RemoveDropoutRule() {
  auto x = wildcard();
  return Rule("RemoveDropout", is_op("nn.dropout")(x),
              [=](const Match& match, Edit& edit) -> Outcome {
                if (match.root().result(1).has_uses()) return Decline("its mask is used");
                return edit.Replace(match.root(), Values{match[x], Value()});
              });
}

// dyn.op(x, constants...) -> op(x) {keys = constants}
Rule MakeStatic(std::string name, const std::string& op, const std::vector<std::string>& keys) {
  auto x = wildcard();
  return Rule(std::move(name), is_op("dyn." + op)(x, variadic(known_constant())),
              [=](const Match& match, Edit& edit) -> Outcome {
                Attrs attrs = match.root().attrs();
                int index = 1;
                for (const std::string& key : keys) {
                  const Tensor& constant = *match.root().operand(index++).constant();
                  const auto numbers = constant.ToInts();
                  if (!numbers || constant.type().rank() != 1)
                    return Decline("it is not a list of integers");
                  attrs.Set(key, *numbers);
                }
                return edit.Replace(match.root(), edit.Op(op, {match[x]}, attrs));
              });
}

}  // namespace

Pass RemoveDropout() {
  return RelayPass("RemoveDropout", 161, "Removes nn.dropout, which does nothing at inference",
                   {RemoveDropoutRule()});
}

Pass DynamicToStatic() {
  return RelayPass("DynamicToStatic", 166,
                   "Makes dyn.* operators static where their shapes are constant",
                   {MakeStatic("MakeReshapeStatic", "reshape", {"newshape"}),
                    MakeStatic("MakeBroadcastStatic", "broadcast_to", {"shape"}),
                    MakeStatic("MakeSliceStatic", "strided_slice", {"begin", "end", "strides"})});
}

}  // namespace graft::patterns::relay
