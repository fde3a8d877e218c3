#include "lib/ir/verify.h"

#include <algorithm>
#include <vector>

#include "graft/ir/analysis.h"
#include "graft/ir/status.h"
#include "lib/ir/infer.h"
#include "lib/ir/spelling.h"
#include "lib/ir/storage.h"
#include "lib/support/strings.h"

namespace graft {
namespace internal {

absl::Status VerifyType(const Type& type) {
  if (std::ranges::any_of(type.shape().dims(), [](int64_t dim) { return dim < kDynamic; })) {
    return Invalid("the shape ", ToString(type.shape()), " has a negative dimension");
  }
  const Quantization* quantization = type.quantization();
  if (quantization == nullptr) return absl::OkStatus();
  const int64_t count = std::ssize(quantization->scales);
  if (count != std::ssize(quantization->zero_points)) {
    return Invalid("there are ", count, " scales but ", quantization->zero_points.size(),
                   " zero points");
  }
  if (count == 1 || !type.shape().has_rank()) return absl::OkStatus();
  const int axis = quantization->axis;
  const int64_t slices = type.shape()[axis];
  if (axis < 0 || axis >= type.rank() || (slices != kDynamic && slices != count)) {
    return Invalid(count, " scales do not fit axis ", axis, " of ", ToString(type.shape()));
  }
  return absl::OkStatus();
}

absl::Status VerifyTensor(const Tensor& tensor) {
  GRAFT_RETURN_IF_ERROR(VerifyType(tensor.type()));
  if (tensor.is_well_formed()) return absl::OkStatus();
  return Invalid(tensor.bytes().size(), " bytes are not a tensor of ", DTypeName(tensor.dtype()),
                 ToString(tensor.shape()));
}

namespace {

class Verifier {
 public:
  explicit Verifier(const Graph& graph)
      : storage_(graph.storage()), defined_(storage_.id_limit()) {}

  absl::Status Run() {
    GRAFT_RETURN_IF_ERROR(storage_.misuse);
    for (const Id id : storage_.inputs) GRAFT_RETURN_IF_ERROR(CheckNode(id));
    GRAFT_RETURN_IF_ERROR(CheckList(storage_.constants));
    GRAFT_RETURN_IF_ERROR(CheckList(storage_.operators));
    for (const OutputRecord& output : storage_.outputs) {
      if (!defined_[storage_.use(output.use).value]) return Invalid("an output is not defined");
      --listed_uses_;
    }
    if (listed_uses_ != 0) return absl::InternalError("use lists and operands disagree");
    return absl::OkStatus();
  }

 private:
  absl::Status CheckList(const NodeList& list) {
    int64_t size = 0;
    Id prev = 0;
    for (Id id = list.first; id != 0; prev = id, id = storage_[id].next, ++size) {
      const Record& record = storage_[id];
      if (record.prev != prev || (record.is_operator() && record.order <= storage_[prev].order)) {
        return absl::InternalError("the order of nodes is broken");
      }
      GRAFT_RETURN_IF_ERROR(CheckNode(id));
    }
    if (size != list.size || prev != list.last) return absl::InternalError("a list is broken");
    return absl::OkStatus();
  }

  absl::Status CheckNode(Id id) {
    absl::Status status = CheckOperands(id);
    if (status.ok()) status = CheckResults(id);
    if (status.ok()) status = CheckPayload(id);
    return status.ok() ? status : Within(status, Label(storage_.Make<Node>(id)));
  }

  absl::Status CheckOperands(Id id) {
    const Record& record = storage_[id];
    if (record.op < kInputOp || record.flags >= Record::kStaged) {
      return absl::InternalError("the node is erased or not committed");
    }
    for (uint32_t i = 0; i < record.num_operands; ++i) {
      const UseRecord& use = storage_.use(record.operands + i);
      if (use.value == 0) continue;
      if (use.user != id || !defined_[use.value]) {
        return Invalid("operand ", i, " is used before it is defined");
      }
      --listed_uses_;
    }
    return CheckArity(storage_, id);
  }

  absl::Status CheckResults(Id id) {
    for (uint32_t i = 0; i < storage_.NumResults(id); ++i) {
      const Id value = storage_.Result(id, i);
      defined_[value] = 1;
      UseId prev = 0;
      for (UseId at = storage_[value].first_use; at != 0; prev = at, at = storage_.use(at).next) {
        if (storage_.use(at).value != value || storage_.use(at).prev != prev) {
          return absl::InternalError("a use list is broken");
        }
        ++listed_uses_;
      }
      const TypeId type = storage_[value].type;
      if (type >= is_verified_.size()) is_verified_.resize(2 * size_t{type} + 1);
      if (!std::exchange(is_verified_[type], 1))
        GRAFT_RETURN_IF_ERROR(VerifyType(storage_.type(type)));
    }
    return absl::OkStatus();
  }

  absl::Status CheckPayload(Id id) const {
    if (storage_[id].op == kConstantOp) return VerifyTensor(storage_.TensorOf(id));
    if (storage_.module == nullptr || storage_.AttrsOf(id).empty()) return absl::OkStatus();
    for (const GraphRef ref : GraphsIn(storage_.AttrsOf(id))) {
      if (storage_.module->Find(ref) == nullptr) return Invalid("there is no graph ", ref.index);
    }
    return absl::OkStatus();
  }

  const Storage& storage_;
  std::vector<uint8_t> defined_;
  std::vector<uint8_t> is_verified_;  // By type.
  // Entries of use lists, less the operands and outputs that should be in them.
  int64_t listed_uses_ = 0;
};

}  // namespace
}  // namespace internal

absl::Status Verify(const Graph& graph) { return internal::Verifier(graph).Run(); }

absl::Status Verify(const Module& module) {
  for (int i = 0; i < module.num_graphs(); ++i) {
    const Graph& graph = module.graph(i);
    absl::Status status = Verify(graph);
    if (&graph.registry().table() != &module.registry().table()) {
      status.Update(Invalid("it was made with another registry than its module"));
    }
    if (status.ok()) continue;
    return Within(status, "graph ",
                  graph.name().empty() ? Cat(i) : internal::WordOrQuoted(graph.name()));
  }
  return absl::OkStatus();
}

}  // namespace graft
