// Convolutions, dense layers and pools.

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/relay/meanings/groups.h"

namespace graft::relay::meanings {
namespace {

int AxisIn(std::string_view layout, char name) { return static_cast<int>(layout.find(name)); }

std::optional<Linear> ReadLinear(Node node) {
  Linear op = {node.operand(0), node.operand(1), {}, node};
  const Shape& kernel = op.weights.shape();
  const int rank = op.input.rank();
  if (kernel.num_elements() <= 0 || rank < 1 || node.type().rank() != rank ||
      op.weights.dtype() != node.type().dtype() || op.input.dtype() != node.type().dtype()) {
    return std::nullopt;
  }
  const bool is_transposed = node.is("nn.conv2d_transpose");
  const std::string_view kernel_layout = node.attr("kernel_layout").as_string();
  if (!node.is("nn.dense")) {
    const std::string_view in = node.attr("data_layout").as_string();
    const std::string_view out = node.attr("out_layout").as_string();
    op.input_axis = AxisIn(in, 'C') - rank;
    op.output_axis = AxisIn(out.empty() ? in : out, 'C') - rank;
    op.weights_output_axis = AxisIn(kernel_layout, 'O');
    op.weights_input_axis = AxisIn(kernel_layout, 'I');
    op.groups = node.attr("groups").as_int();
    op.pads = is_transposed || std::ranges::any_of(IntsIn(node.attr("padding")), std::identity());
  }
  op.inputs = op.input.shape()[op.input_axis];
  op.outputs = node.type().shape()[op.output_axis];
  const int64_t along_o = kernel[op.weights_output_axis], along_i = kernel[op.weights_input_axis];
  // Before TVM 0.12, the O of a transposed kernel counted inputs. The text names no version, so the
  // later default must show that it is the later meaning, or else the sizes must.
  if (is_transposed && kernel_layout != "IOHW" && (along_i != op.inputs || along_o == op.inputs)) {
    return std::nullopt;
  }
  const bool is_depthwise =
      !is_transposed && op.groups > 1 && op.groups == op.inputs && op.groups == along_o;
  if (is_depthwise) std::swap(op.weights_input_axis, op.weights_output_axis);
  op.inputs_span_groups = is_transposed || is_depthwise;
  if (op.groups == 1) op.inputs = along_i;
  const auto is_divided = [&](int64_t size) { return size > 0 && size % op.groups == 0; };
  return is_divided(op.inputs) && is_divided(op.outputs) ? std::optional(op) : std::nullopt;
}

Value BuildLinear(Edit& edit, const Linear& wanted) {
  Attrs changes;
  for (const char* key : {"channels", "units"}) {
    if (!wanted.like.attr(key).is_none()) changes.Set(key, wanted.outputs);
  }
  if (wanted.like.attr("groups").as_int() > 1) changes.Set("groups", wanted.groups);
  const Value product = edit.Clone(wanted.like, {wanted.input, wanted.weights}, changes);
  if (!wanted.bias) return product;
  return edit.Op("nn.bias_add", {product, wanted.bias},
                 {{"axis", product.rank() + wanted.output_axis}});
}

std::string_view LayoutOf(Node node) {
  return node.attr(node.attr("layout").is_none() ? "data_layout" : "layout").as_string();
}

// The attribute lists what comes before each of these axes, and then what comes after.
std::string_view SpatialAxes(std::string_view layout) {
  return std::string_view("DHW").substr(5 - layout.size());
}

std::optional<Windowed> ReadWindowed(Node node, Windowed::Kind kind) {
  const std::string_view layout = LayoutOf(node), spatial = SpatialAxes(layout);
  const Dims own = IntsIn(node.attr("padding"));
  const auto fill = node.is("qnn.conv2d") ? kit::SplatOf(node.operand(2)) : 0.0;
  const bool leaves_padding_out =
      kind == Windowed::kMean && !node.attr("count_include_pad").as_bool();
  // With `ceil_mode`, the last window may pass the padding.
  if (own.empty() || !fill || node.attr("ceil_mode").as_bool() ||
      (kind != Windowed::kSum && node.attrs().Find("dilation")) ||
      (leaves_padding_out && std::ranges::any_of(own, std::identity()))) {
    return std::nullopt;
  }
  Windowed op = {kind, node.operand(0), node, Margins(layout.size()), *fill};
  for (size_t i = 0; i < spatial.size(); ++i) {
    op.padding[layout.find(spatial[i])] = {own[i % own.size()],
                                           own[(i + spatial.size()) % own.size()]};
  }
  const Dims sizes = IntsIn(node.attr("pool_size"));
  const Dims strides = IntsIn(node.attr("strides")), gaps = IntsIn(node.attr("dilation"));
  const std::string_view kernel_layout = node.attr("kernel_layout").as_string();
  for (size_t i = 0; i < spatial.size() && !strides.empty(); ++i) {
    const int64_t taps = sizes.empty() ? node.operand(1).shape()[AxisIn(kernel_layout, spatial[i])]
                                       : sizes[i % sizes.size()];
    const int64_t gap = gaps.empty() ? 1 : gaps[i % gaps.size()],
                  stride = strides[i % strides.size()];
    if (taps > 0 && gap > 0 && stride > 0)
      op.slides.push_back({AxisIn(layout, spatial[i]), ((taps - 1) * gap) + 1, stride});
  }
  if (kind == Windowed::kMaximum &&
      (sizes.empty() || std::ranges::min(sizes) <= std::ranges::max(own)))
    return std::nullopt;
  return op;
}

Value BuildWindowed(Edit& edit, const Windowed& wanted) {
  const Node like = wanted.like;
  const std::string_view layout = LayoutOf(like), spatial = SpatialAxes(layout);
  std::vector<int64_t> padding(2 * spatial.size());
  for (size_t axis = 0; axis < layout.size(); ++axis) {
    const size_t i = spatial.find(layout[axis]);
    if (i != std::string_view::npos) {
      padding[i] = wanted.padding[axis].before;
      padding[i + spatial.size()] = wanted.padding[axis].after;
    } else if (wanted.padding[axis] != Margin()) {
      return {};
    }
  }
  if (wanted.kind == Windowed::kMaximum &&
      std::ranges::min(IntsIn(like.attr("pool_size"))) <= std::ranges::max(padding)) {
    return {};
  }
  Attrs changes = {{"padding", padding}};
  if (wanted.kind == Windowed::kMean) changes.Set("count_include_pad", true);
  return edit.Clone(like, kit::WithOperand(like, 0, wanted.input), changes);
}

}  // namespace

void DefineLayers(internal::Definitions& all) {
  all.Add<Linear>("nn.conv1d nn.conv2d nn.conv3d nn.conv2d_transpose nn.dense",
                  {.read = ReadLinear, .build = BuildLinear});
  for (const auto& [ops, kind] :
       {std::pair("nn.conv1d nn.conv2d nn.conv3d qnn.conv2d", Windowed::kSum),
        {"nn.max_pool2d", Windowed::kMaximum},
        {"nn.avg_pool2d", Windowed::kMean}}) {
    const auto read = [wanted = kind](Node node) { return ReadWindowed(node, wanted); };
    all.Add<Windowed>(ops, {.read = read, .kind = kind});
  }
  all.Add<Windowed>("", {.build = BuildWindowed});
}

}  // namespace graft::relay::meanings
