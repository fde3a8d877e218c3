#include "lib/tflite/overwrites.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "lib/ir/by_operator.h"
#include "lib/ir/storage.h"

namespace graft::tflite {
namespace {

enum class Sharing : uint8_t { kNone, kViews, kOverwrites };

Sharing SharingOf(const OpDef& op) {
  constexpr std::array<std::string_view, 4> kViews = {"tfl.bitcast", "tfl.expand_dims",
                                                      "tfl.reshape", "tfl.squeeze"};
  constexpr std::array<std::string_view, 6> kOverwrites = {
      "tfl.add", "tfl.div", "tfl.dynamic_update_slice", "tfl.mul", "tfl.softmax", "tfl.sub"};
  if (std::ranges::count(kViews, op.name) > 0) return Sharing::kViews;
  return std::ranges::count(kOverwrites, op.name) > 0 ? Sharing::kOverwrites : Sharing::kNone;
}

bool MayHoldResult(const Type& operand, const Type& result) {
  if (&operand == &result) return true;
  return !operand.shape().is_static() || !result.shape().is_static() ||
         operand.byte_size() == result.byte_size();
}

// Follows the buffers whose first tensor has one reader, as only those are ever overwritten.
class Planner {
 public:
  explicit Planner(const internal::Storage& storage)
      : storage_(storage), buffers_(storage.id_limit()) {}

  std::vector<Use> Run() && {
    internal::ByOperator<std::optional<Sharing>> known;
    for (Id id = storage_.operators.first; id != 0; id = storage_[id].next) {
      for (const internal::UseRecord& use : storage_.OperandsOf(id)) --unread_[buffers_[use.value]];
      const OpDef& op = storage_.op(storage_[id].op);
      std::optional<Sharing>& sharing = known[op];
      if (!sharing) sharing = SharingOf(op);
      if (sharing == Sharing::kViews) View(id);
      if (sharing == Sharing::kOverwrites) Overwrite(id);
    }
    return std::move(early_);
  }

 private:
  using Id = internal::Id;

  bool IsPrivate(Id value) const {
    return value != 0 && storage_[storage_.NodeOf(value)].is_operator() &&
           storage_.HasOneUse(value);
  }

  // Puts the result into that buffer, or with 0 into a new one. An output has its own.
  void Share(Id result, uint32_t buffer) {
    int64_t readers = 0;
    const bool is_inner = storage_.AllUses(result, [&](internal::UseId use) {
      ++readers;
      return storage_.use(use).user != 0;
    });
    if (!is_inner) return;
    if (buffer == 0) {
      buffer = static_cast<uint32_t>(unread_.size());
      unread_.push_back(0);
    }
    buffers_[result] = buffer;
    unread_[buffer] += readers;
  }

  void View(Id node) {
    const Id operand = storage_.Operand(node, 0);
    if (buffers_[operand] != 0 || IsPrivate(operand)) Share(node, buffers_[operand]);
  }

  void Overwrite(Id node) {
    bool is_in_place = false;
    for (const int index : {0, 1}) {
      const Id operand = storage_.Operand(node, index);
      if (!IsPrivate(operand) || !MayHoldResult(storage_.TypeOf(operand), storage_.TypeOf(node))) {
        continue;
      }
      if (buffers_[operand] == 0 || unread_[buffers_[operand]] == 0) {
        is_in_place = true;
      } else if (!storage_.Make<Value>(node).is_output()) {
        early_.push_back({storage_.Make<Node>(node), index});
      }
    }
    if (is_in_place) Share(node, 0);
  }

  const internal::Storage& storage_;
  std::vector<uint32_t> buffers_;      // By value. 0 if it is not followed.
  std::vector<int64_t> unread_ = {0};  // By buffer: the reads of its present data yet to come.
  std::vector<Use> early_;
};

}  // namespace

std::vector<Use> EarlyOverwrites(const Graph& graph) { return Planner(graph.storage()).Run(); }

}  // namespace graft::tflite
