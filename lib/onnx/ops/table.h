// The operators, by family. Each file registers its type rules together with their kernels.

#ifndef GRAFT_LIB_ONNX_OPS_TABLE_H_
#define GRAFT_LIB_ONNX_OPS_TABLE_H_

#include <concepts>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/op.h"
#include "graft/ir/status.h"

namespace graft::onnx {

using Tensors = std::vector<Tensor>;

// A function of a call that gives one `Item`, or a list of them.
template <typename List>
class PerResult {
 public:
  PerResult() = default;
  template <std::invocable<const OpCall&> Function>
  PerResult(Function function)
      : function_([function](const OpCall& call) -> absl::StatusOr<List> {
          auto result = function(call);
          if constexpr (std::same_as<decltype(result), absl::StatusOr<List>>) {
            return result;
          } else {
            GRAFT_RETURN_IF_ERROR(result.status());
            return List{*std::move(result)};
          }
        }) {}

  std::function<absl::StatusOr<List>(const OpCall&)> Take() && { return std::move(function_); }

 private:
  std::function<absl::StatusOr<List>(const OpCall&)> function_;
};

struct Op {
  // Spaces separate them, and they lack the prefix.
  std::string_view types;
  std::pair<int, int> operands = {1, 1};
  // Unless it is random or runs graphs, it is also pure. Every type rule takes symbols.
  Trait traits = Trait::kNone;
  PerResult<Types> infer = {};
  PerResult<Tensors> kernel = {};
  Attrs defaults = {};
  // See `OpDef::infer_values`. An error only means that nothing can be told.
  PerResult<Tensors> values = {};
  char symbol = 0;
  double (*work)(const OpCall& call) = nullptr;
  bool is_random = false;
};

class OpTable {
 public:
  static constexpr int kMany = OpDef::kAnyNumber;

  explicit OpTable(Registry& registry) : registry_(registry) {}

  void Add(Op op);

  // The first error.
  const absl::Status& status() const { return status_; }
  // Those that the evaluator can run.
  std::vector<std::string> TakeRunnable() { return std::move(runnable_); }

 private:
  Registry& registry_;
  absl::Status status_;
  std::vector<std::string> runnable_;
};

void AddControlFlow(OpTable& table);
void AddElementwise(OpTable& table);
void AddIndexing(OpTable& table);
void AddNormalizations(OpTable& table);
void AddProducts(OpTable& table);
void AddQuantizers(OpTable& table);
void AddRecurrent(OpTable& table);
void AddReductions(OpTable& table);
void AddReshapes(OpTable& table);
void AddResizes(OpTable& table);
void AddSlices(OpTable& table);
void AddWindows(OpTable& table);
// The rest, of which little more than the name is known.
void AddOthers(OpTable& table, const Registry& registry);

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_OPS_TABLE_H_
