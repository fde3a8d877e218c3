// Moves `nn.pad` into the padding of the operator that reads it.

#include <algorithm>
#include <functional>
#include <limits>
#include <optional>
#include <string_view>

#include "relay/passes.h"
#include "relay/support.h"

namespace graft::patterns::relay {
namespace {

std::optional<double> PadValue(Node pad) {
  if (pad.attr("pad_mode").as_string() != "constant") return std::nullopt;
  return pad.num_operands() == 1 ? pad.attr("pad_value").as_float() : Splat(pad.operand(1));
}

// The padding of `user` with that of `pad` added: before each spatial axis, then after each.
// Nothing if `pad` crops, or pads another axis.
std::optional<Ints> CombinedPadding(Node user, Node pad) {
  const Attr& data_layout = user.attr("data_layout");
  const std::string_view layout =
      (data_layout.is_none() ? user.attr("layout") : data_layout).as_string();
  const std::vector<Attr> widths = pad.attr("pad_width").as_list();
  const std::vector<Attr> own = user.attr("padding").as_list();
  if (widths.size() != layout.size() || own.empty()) return std::nullopt;
  const std::string_view spatial = std::string_view("DHW").substr(5 - layout.size());
  Ints padding(2 * spatial.size());
  for (size_t i = 0; i < padding.size(); ++i) padding[i] = own[i % own.size()].as_int();
  for (size_t axis = 0; axis < layout.size(); ++axis) {
    const size_t i = spatial.find(layout[axis]);
    const int64_t most = i == std::string_view::npos ? 0 : 1 << 20;
    const std::span<const int64_t> pair = widths[axis].as_ints();
    if (pair.size() != 2 || std::ranges::min(pair) < 0 || std::ranges::max(pair) > most)
      return std::nullopt;
    if (most == 0) continue;
    padding[i] += pair[0];
    padding[i + spatial.size()] += pair[1];
  }
  return padding;
}

// Says whether the operator's own padding would do what the pad does, and may add to `changes`.
using Guard = std::function<Outcome(Node user, double value, Attrs& changes)>;

// op(pad(x, value)) -> op(x) {padding}
Rule FoldPadInto(std::string name, const OpPattern& op, const Guard& guard, Exactness exactness) {
  auto x = wildcard();
  auto pad = is_op("nn.pad")(x, maybe(wildcard()));
  return Rule(std::move(name), op(pad.shared(), variadic()),
              [=](const Match& match, Edit& edit) -> Outcome {
                const Node user = match.root();
                const std::optional<double> value = PadValue(match[pad]);
                if (!value) return Decline("it does not pad with a known constant");
                const std::optional<Ints> padding = CombinedPadding(user, match[pad]);
                if (!padding) return Decline("it crops, or pads an axis that is not spatial");
                if (user.attr("ceil_mode").as_bool())
                  return Decline("the last window may pass the padding");
                Attrs changes = {{"padding", *padding}};
                Outcome verdict = guard(user, *value, changes);
                if (!verdict.accepted()) return verdict;
                Values operands = user.operands();
                operands[0] = match[x];
                edit.Replace(user, edit.Clone(user, operands, changes));
                return verdict;
              },
              {.exactness = exactness});
}

Outcome AcceptSum(Node user) {
  return Accept(IsInteger(user.type().dtype()) ? Exactness::kExact : Exactness::kRounding);
}

Outcome PadsWithZero(Node user, double value, Attrs& /*changes*/) {
  const std::optional<double> zero = user.is("qnn.conv2d") ? Splat(user.operand(2)) : 0.0;
  return value == zero ? AcceptSum(user) : Decline("the value does not stand for zero");
}

Outcome PadsWithLowest(Node user, double value, Attrs& changes) {
  const DType dtype = user.type().dtype();
  const auto range = RangeOf(dtype);
  const bool is_lowest =
      range ? value == range->first
            : dtype == DType::kFloat32 && value <= std::numeric_limits<float>::lowest();
  if (!is_lowest) return Decline("the value could be a maximum");
  const std::vector<Attr> sizes = user.attr("pool_size").as_list();
  const auto is_larger = [&](const Attr& size) {
    return size.as_int() > std::ranges::max(changes["padding"].as_ints());
  };
  if (sizes.empty() || !std::ranges::all_of(sizes, is_larger) || user.attrs().Find("dilation")) {
    return Decline("a window could hold nothing but padding");
  }
  return Accept();
}

Outcome CountsZeros(Node user, double value, Attrs& changes) {
  if (value != 0) return Decline("the value is not zero");
  const bool pads =
      std::ranges::any_of(user.attr("padding").as_ints(), [](int64_t n) { return n != 0; });
  if (pads && !user.attr("count_include_pad").as_bool()) {
    return Decline("the pool would count one padding, but not the other");
  }
  changes.Set("count_include_pad", true);
  return AcceptSum(user);
}

}  // namespace

Pass FoldExplicitPadding() {
  return RelayPass(
      "FoldExplicitPadding", 163, "Moves nn.pad into the padding of convolutions and pools",
      {FoldPadInto("FoldPadIntoConvolution",
                   is_op({"nn.conv1d", "nn.conv2d", "nn.conv3d", "qnn.conv2d"}), PadsWithZero,
                   Exactness::kRounding),
       FoldPadInto("FoldPadIntoMaxPool", is_op("nn.max_pool2d"), PadsWithLowest, Exactness::kExact),
       FoldPadInto("FoldPadIntoAveragePool", is_op("nn.avg_pool2d"), CountsZeros,
                   Exactness::kRounding)});
}

}  // namespace graft::patterns::relay
