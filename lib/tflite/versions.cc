#include "lib/tflite/versions.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "lib/ir/by_operator.h"
#include "lib/ir/call_view.h"
#include "lib/support/strings.h"
#include "lib/tflite/builtins.h"
#include "lib/tflite/keys.h"

namespace graft::tflite {
namespace {

// Sets of element types.
constexpr uint32_t Set(DType dtype) { return 1U << static_cast<uint32_t>(dtype); }
constexpr uint32_t kAll = ~0U;
constexpr uint32_t kBool = Set(DType::kBool);
constexpr uint32_t kI2 = Set(DType::kInt2);
constexpr uint32_t kI4 = Set(DType::kInt4);
constexpr uint32_t kI8 = Set(DType::kInt8);
constexpr uint32_t kI16 = Set(DType::kInt16);
constexpr uint32_t kI32 = Set(DType::kInt32);
constexpr uint32_t kI64 = Set(DType::kInt64);
constexpr uint32_t kU4 = Set(DType::kUInt4);
constexpr uint32_t kU8 = Set(DType::kUInt8);
constexpr uint32_t kU16 = Set(DType::kUInt16);
constexpr uint32_t kU32 = Set(DType::kUInt32);
constexpr uint32_t kF8 = Set(DType::kFloat8E4M3) | Set(DType::kFloat8E5M2);
constexpr uint32_t kF16 = Set(DType::kFloat16);
constexpr uint32_t kBF16 = Set(DType::kBFloat16);
constexpr uint32_t kF32 = Set(DType::kFloat32);
constexpr uint32_t kF64 = Set(DType::kFloat64);
constexpr uint32_t kC64 = Set(DType::kComplex64);
constexpr uint32_t kString = Set(DType::kString);

bool Is(Value value, uint32_t dtypes) { return (Set(value.dtype()) & dtypes) != 0; }

template <int kOperand, uint32_t kDTypes>
bool OperandIs(Node node) {
  return Is(node.operand(kOperand), kDTypes);
}
template <uint32_t kDTypes>
bool EitherSideIs(Node node) {
  return Is(node.operand(0), kDTypes) || Is(node.result(), kDTypes);
}
template <int kRank>
bool RankAbove(Node node) {
  return node.operand(0).rank() > kRank;
}

bool IsPerChannel(Value value) {
  return value.type().is_quantized() && !value.type().quantization()->is_per_tensor();
}
bool PerChannelInput(Node node) { return IsPerChannel(node.operand(0)); }
bool PerChannelWeights(Node node) { return IsPerChannel(node.operand(1)); }
bool PerChannelResult(Node node) { return IsPerChannel(node.result()); }
bool GivesInt16(Node node) { return Is(node.result(), kI16); }
bool Unquantized(Node node) { return !node.operand(0).type().is_quantized(); }
bool NotRank4(Node node) { return node.operand(0).rank() != 4; }
bool HasBiasType(Node node) { return node.attr("quantized_bias_type").as_string() != "FLOAT32"; }
bool HasFourthOperand(Node node) { return static_cast<bool>(node.operand(3)); }
bool HasTwoOperands(Node node) { return node.num_operands() == 2; }
bool Fused(Node node) { return node.attr("fused_activation_function").as_string() != "NONE"; }
bool SparseWeights(Node node) { return node.operand(1).node().attrs().Find(key::kDimMetadata); }
bool KeepsDims(Node node) { return node.attr("keep_num_dims").as_bool(); }
bool Shuffled(Node node) { return node.attr("weights_format").as_string() != "DEFAULT"; }
bool Asymmetric(Node node) { return node.attr("asymmetric_quantize_inputs").as_bool(); }
bool GeneralScale(Node node) { return !node.attr("pot_scale_int16").as_bool(); }
bool HasOffset(Node node) { return node.attr("offset").as_bool(); }
bool HasBatchDims(Node node) { return node.attr("batch_dims").as_bool(); }
bool HalfPixel(Node node) { return node.attr("half_pixel_centers").as_bool(); }
bool AlignsCorners(Node node) { return node.attr("align_corners").as_bool(); }

bool NarrowRange(Node node) { return node.attr("narrow_range").as_bool(); }
bool GivesInt16Indices(Node node) { return Is(node.result(1), kI16); }
bool UnpacksToOther(Node node) { return !Is(node.result(), kF32 | kI2 | kI4 | kU4); }
bool AnyHasRank5(Node node) { return std::ranges::count(node.operands(), 5, &Value::rank) > 0; }

bool AddsAxes(Node node) {
  return node.attr("ellipsis_mask").as_bool() || node.attr("new_axis_mask").as_bool();
}
bool Dilated(Node node) {
  return node.attr("dilation_w_factor").as_int() != 1 ||
         node.attr("dilation_h_factor").as_int() != 1;
}
bool Grouped(Node node) {
  const int64_t channels = node.operand(0).shape()[3];
  return channels != kDynamic && channels != node.operand(1).shape()[3];
}
bool BroadcastsAboveRank4(Node node) {
  const Shape& a = node.operand(0).shape();
  const Shape& b = node.operand(1).shape();
  return a != b && std::max(a.rank(), b.rank()) > 4;
}
bool ScalesUp(Node node) {
  const auto scale = [](Value value) {
    const Quantization* quantization = value.type().quantization();
    return quantization && !quantization->scales.empty() ? quantization->scales[0] : 0.0F;
  };
  const float result = scale(node.result());
  return result > 0 && scale(node.operand(0)) * scale(node.operand(1)) >= result;
}

// The version of a use whose first two operands have such types, and of which `when` holds.
struct Case {
  int version;
  uint32_t first;
  uint32_t second = kAll;
  bool (*when)(Node) = nullptr;
};

// The first case that applies decides, and without one the version is 1.
struct Row {
  std::string_view operators;
  std::vector<Case> cases;
};

// The recurrent operators are missing: no rule makes one, so the file's version stands.
// clang-format off
std::vector<Row> ArithmeticRows() {
  return {
    {"conv_2d", {{8, kI16, kI8, HasBiasType}, {6, kAll, kAll, Grouped}, {4, kI16, kI16},
                 {3, kI8, kI8}, {7, kI8, kI4}, {5, kF32, kI8, PerChannelWeights}, {2, kF32, kI8}}},
    {"depthwise_conv_2d", {{5, kI16, kI16}, {6, kF32, kI8, PerChannelWeights}, {4, kF32, kI8},
                           {3, kI8, kI8}, {7, kI8, kI4}, {2, kAll, kAll, Dilated}}},
    {"fully_connected", {{14, kAll, kI2}, {13, kI16, kI4}, {12, kF32, kI8, PerChannelWeights},
                         {11, kI16, kI8, HasBiasType}, {8, kAll, kAll, SparseWeights},
                         {7, kI16, kI16}, {6, kAll, kAll, HasTwoOperands},
                         {5, kAll, kAll, KeepsDims}, {4, kI8, kI8}, {10, kI8, kI4},
                         {9, kF32, kI8, Asymmetric}, {3, kF32, kI8}, {2, kAll, kAll, Shuffled}}},
    {"transpose_conv", {{5, kAll, kI8, [](Node n) { return GivesInt16(n) && HasBiasType(n); }},
                        {4, kAll, kAll, Fused}, {3, kAll, kAll, HasFourthOperand}, {2, kAll, kI8}}},
    {"batch_matmul", {{5, kAll, kI2 | kI4 | kU4}, {3, kI16}, {2, kI8}, {4, kF32, kI8, Asymmetric}}},
    {"add", {{6, kF16}, {5, kI16, kAll, Unquantized}, {4, kI64}, {3, kI16, kAll, GeneralScale},
             {2, kI8}}},
    {"sub", {{5, kI16, kAll, GeneralScale}, {4, kI64}, {3, kAll, kAll, BroadcastsAboveRank4},
             {2, kI8}}},
    {"mul", {{8, kF16}, {7, kI16, kAll, Unquantized}, {7, kU32}, {6, kC64}, {5, kI64}, {4, kI16},
             {3, kAll, kAll, ScalesUp}, {2, kI8}}},
    {"div", {{2, kAll, kAll, BroadcastsAboveRank4}}},
    {"floor_div", {{3, kI8 | kI16}, {2, kF32}}},
    {"maximum minimum", {{4, kI16}, {3, kAll, kAll, BroadcastsAboveRank4}, {2, kI8}}},
    {"average_pool_2d max_pool_2d logistic tanh relu6 mean reduce_max reduce_min mirror_pad rsqrt "
     "less greater_equal", {{3, kI16}, {2, kI8}}},
    {"sum squared_difference space_to_depth depth_to_space log_softmax l2_normalization "
     "less_equal", {{2, kI8}}},
    {"greater", {{3, kF16}, {2, kI8}}},
    {"sin cos", {{2, kF16}}},
    {"sign", {{2, kI32}}},
    {"fake_quant", {{2, kAll, kAll, NarrowRange}}},
    {"select", {{3, kAll, kAll, AnyHasRank5}}},
    {"topk_v2", {{3, kI16}, {3, kAll, kI16}, {3, kAll, kAll, GivesInt16Indices}, {2, kI8}}},
    {"exp log sqrt reduce_prod floor_mod", {{2, kI8 | kI16}}},
    {"softmax", {{4, kF16}, {3, kI16}, {2, kI8}}},
    {"relu", {{3, kI16}, {2, kI8 | kU8}}},
    {"leaky_relu", {{2, kI16}}},
    {"gelu", {{3, kF16}, {2, kI8 | kU8}}},
    {"abs", {{5, kI32}, {4, kI16, kAll, Unquantized}, {3, kI16}, {2, kI8 | kU8}}},
    {"equal", {{5, kI16}, {3, kString}, {2, kI8}}},
    {"not_equal", {{4, kI16}, {3, kString}, {2, kI8}}},
    {"arg_max arg_min", {{3, kBool}, {2, kI8}}},
    {"range", {{2, kI64}}},
    {"where", {{2, ~kBool}}},
    {"quantize", {{5, kAll, kAll, EitherSideIs<kU4>}, {4, kAll, kAll, EitherSideIs<kI4>},
                  {3, kAll, kAll, PerChannelResult}, {2, kAll, kAll, GivesInt16}}},
    {"dequantize", {{9, kF8}, {8, kU4}, {7, kI2}, {6, kI4}, {3, kI16 | kF16},
                    {5, kI8, kAll, PerChannelInput}, {2, kI8}}},
    {"cast", {{9, kAll, kAll, EitherSideIs<kF8>}, {10, kI2 | kI4 | kU4, kAll, UnpacksToOther},
              {8, kAll, kAll, EitherSideIs<kI2 | kU4>},
              {7, kAll, kAll, EitherSideIs<kBF16>}, {6, kI4},
              {5, kAll, kAll, EitherSideIs<kF16 | kF64>}, {4, kAll, kAll, EitherSideIs<kU16>},
              {3, kAll, kAll, EitherSideIs<kI8>}, {2, kAll, kAll, EitherSideIs<kU32>}}},
  };
}

std::vector<Row> MovementRows() {
  return {
    {"concatenation", {{7, kF8}, {6, kF16}, {5, kI4}, {4, kU32}, {3, kI16}, {2, kI8}}},
    {"pad padv2", {{6, kF8}, {5, kBool}, {4, kAll, kAll, RankAbove<4>}, {3, kI16}, {2, kI8}}},
    {"transpose", {{9, kF16}, {8, kAll, kAll, RankAbove<6>}, {8, kBF16}, {7, kI4},
                   {6, kAll, kAll, RankAbove<5>}, {5, kI16}, {4, kAll, kAll, RankAbove<4>},
                   {3, kBool}, {2, kI8}}},
    {"slice", {{8, kF16}, {7, kI4}, {6, kU32}, {5, kAll, kAll, RankAbove<4>}, {4, kI16},
               {3, kString}, {2, kI8}}},
    {"strided_slice", {{8, kAll, kAll, HasOffset}, {7, kU32}, {6, kAll, kAll, AddsAxes},
                       {5, kString}, {4, kAll, kAll, RankAbove<4>}, {3, kBool}, {2, kI8}}},
    {"gather", {{8, kF8}, {7, kI4}, {6, kAll, kI16}, {5, kAll, kAll, HasBatchDims}, {4, kI16},
                {3, kBool}, {2, kI8}}},
    {"gather_nd", {{6, kF8}, {5, kBool}, {4, kAll, kI16}, {3, kI16}, {2, kString}}},
    {"split", {{5, kAll, kF8}, {4, kAll, kI16}, {3, kAll, kI32}, {2, kAll, kI8}}},
    {"split_v", {{3, kF8}, {2, kI8}}},
    {"pack", {{5, kF8}, {4, kU32}, {3, kI16}, {2, kI8}}},
    {"unpack", {{6, kF8}, {5, kF16 | kBF16}, {4, kI16}, {3, kBool}, {2, kI8 | kU8}}},
    {"resize_bilinear", {{4, kI16}, {3, kAll, kAll, HalfPixel}, {2, kI8}}},
    {"resize_nearest_neighbor", {{4, kI16}, {3, kAll, kAll, HalfPixel},
                                 {3, kAll, kAll, AlignsCorners}, {2, kI8}}},
    {"space_to_batch_nd batch_to_space_nd", {{4, kI16}, {3, kAll, kAll, NotRank4}, {2, kI8}}},
    {"broadcast_to", {{5, kF16}, {4, kF8}, {3, kI8 | kI16}, {2, kAll}}},
    {"fill", {{5, kAll, kF8}, {4, kAll, kF16}, {3, kAll, kI8 | kI16}, {2, kAll, kBool | kString}}},
    {"tile", {{3, kI8}, {2, kString}}},
    {"reverse_v2", {{4, kF8}, {3, kI8}, {2, kBool}}},
    {"squeeze", {{2, kString}}},
    {"sparse_to_dense", {{3, kAll, kAll, OperandIs<2, kI8 | kU8>},
                         {2, kAll, kAll, OperandIs<2, kI64>}}},
    {"dynamic_update_slice", {{6, kBF16}, {5, kI4}, {4, kI16}, {3, kF16},
                              {2, kAll, kAll, OperandIs<2, kI64>}}},
    {"embedding_lookup", {{4, kAll, kI4}, {4, kAll, kAll, PerChannelWeights}, {5, kAll, kI2}}},
  };
}
// clang-format on

int VersionOf(Node node, std::span<const Case> cases) {
  if (cases.empty()) return 1;
  const auto holds = [&, first = Set(node.operand(0).dtype())](const Case& c) {
    return (first & c.first) != 0 && (c.second == kAll || Is(node.operand(1), c.second)) &&
           (c.when == nullptr || c.when(node));
  };
  const auto found = std::ranges::find_if(cases, holds);
  return found == cases.end() ? 1 : found->version;
}

std::span<const Case> CasesOf(const std::string& name) {
  static const auto kCases = [] {
    absl::flat_hash_map<std::string, std::vector<Case>> cases;
    for (const auto rows : {ArithmeticRows, MovementRows}) {
      for (const Row& row : rows()) {
        for (const absl::string_view op : absl::StrSplit(ToAbsl(row.operators), ' ')) {
          cases[Cat(kPrefix, op)] = row.cases;
        }
      }
    }
    return cases;
  }();
  const auto found = kCases.find(name);
  return found == kCases.end() ? std::span<const Case>() : found->second;
}

// The highest version that any use of each operator calls for.
std::map<std::string, int> NeededVersions(std::span<const PreparedGraph> graphs) {
  std::map<std::string, int> versions;
  for (const PreparedGraph& graph : graphs) {
    struct Seen {
      std::span<const Case> cases;
      int* version;
      internal::Id latest;
    };
    internal::ByOperator<Seen> seen;
    const internal::Storage& storage = graph.graph->storage();
    for (const Node node : graph.operators) {
      auto& [cases, version, latest] = seen[storage.op(storage[node.id()].op)];
      const internal::Id before = std::exchange(latest, node.id());
      // Only SparseWeights looks beyond the call.
      if (before != 0 && LookAlike(storage, before, latest) && !node.is("tfl.fully_connected"))
        continue;
      if (version == nullptr) {
        const std::string name(KernelName(node.op()));
        cases = CasesOf(name);
        version = &versions[name];
      }
      // A custom operator has no cases.
      const Attr* custom = cases.empty() ? node.attrs().Find(key::kCustomVersion) : nullptr;
      *version = std::max<int>(*version, custom ? custom->as_int() : VersionOf(node, cases));
    }
  }
  return versions;
}

}  // namespace

std::vector<Attr> RecordVersions(const std::map<std::string, int>& stated,
                                 std::span<const PreparedGraph> graphs) {
  std::vector<Attr> record;
  for (const auto& [name, needed] : NeededVersions(graphs)) {
    const auto version = stated.find(name);
    if (version == stated.end() || (version->second == 1 && needed == 1)) continue;
    std::vector<Attr> entry = {name, version->second};
    if (needed > version->second) entry.emplace_back(needed);
    record.emplace_back(std::move(entry));
  }
  return record;
}

std::map<std::string, int> ChooseVersions(const Attr& record,
                                          std::span<const PreparedGraph> graphs) {
  std::map<std::string, int> versions = NeededVersions(graphs);
  for (const Attr& item : record.as_list()) {
    const std::vector<Attr> entry = item.as_list();
    if (entry.size() < 2) continue;
    const auto version = versions.find(std::string(entry[0].as_string()));
    if (version != versions.end() && version->second <= entry.back().as_int()) {
      version->second = static_cast<int>(entry[1].as_int());
    }
  }
  return versions;
}

}  // namespace graft::tflite
