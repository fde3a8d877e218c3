#include "lib/tflite/targets/table.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "graft/rewrite/meaning.h"
#include "graft/tflite/targets.h"
#include "graft/tflite/tflite.h"
#include "lib/support/strings.h"
#include "lib/tflite/builtins.h"

namespace graft::tflite {

Target MakeTarget(std::string name, std::span<const TargetRow> rows) {
  Target target(std::move(name));
  std::vector<std::string> ops;
  for (const TargetRow& row : rows) {
    Target::Form form = {.types = row.types};
    if (row.max_rank != TargetRow::kAnyRank) form.max_rank = row.max_rank;
    for (const char digit : row.constants) form.constants.push_back(digit - '0');
    for (const auto& [what, holds] : {row.first, row.second, row.third}) {
      if (holds != nullptr) form.requirements.push_back({what, holds});
    }
    ops.clear();
    for (const absl::string_view op : absl::StrSplit(ToAbsl(row.ops), ' ')) {
      ops.emplace_back(kPrefix).append(ToStd(op));
    }
    // A row that cannot be read would show in the tests, as a kernel that is missing.
    target.Allow(ops, std::move(form)).IgnoreError();
  }
  return target;
}

bool HasZeroPoints(const Type& type) {
  return type.is_quantized() && std::ranges::any_of(type.quantization()->zero_points,
                                                    [](int64_t zero) { return zero != 0; });
}

bool IsInt16Centred(const OpCall& call) {
  const auto is_off = [](const Type& x) { return x.dtype() == DType::kInt16 && HasZeroPoints(x); };
  for (int i = 0; i < call.num_operands(); ++i) {
    if (is_off(call.type(i))) return false;
  }
  return std::ranges::none_of(call.results, is_off);
}

bool HasFixedRange(const OpCall& call, float scale, int64_t zero_point) {
  if (call.results.empty() || call.results[0].dtype() != DType::kInt8) return true;
  const Quantization* quantization = call.results[0].quantization();
  return quantization != nullptr && quantization->zero_points[0] == zero_point &&
         std::abs(quantization->scales[0] - scale) <= scale / 1000;
}

}  // namespace graft::tflite
