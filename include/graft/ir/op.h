// Operator definitions, and the registry that holds them.
//
// Generic passes know an operator by its definition alone. An operator that the registry lacks is
// opaque: graphs carry it along, and assume that it has effects.

#ifndef GRAFT_IR_OP_H_
#define GRAFT_IR_OP_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/attr.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft {

class Graph;
class Module;
struct OpDef;
namespace eval {
class Runtime;  // What a kernel calls graphs and keeps state through.
}  // namespace eval

namespace internal {
// Its address identifies a meaning; see rewrite/meaning.h.
struct MeaningId {
  std::string_view name;
};
}  // namespace internal

// Traits combine with `|`.
enum class Trait : uint32_t {
  kNone = 0,
  // The results depend on operands and attributes alone, and nothing else happens.
  kPure = 1U << 0U,
  // The first two operands can be swapped.
  kCommutative = 1U << 1U,
  // Each element of the result comes from the same position of the broadcast operands.
  kElementwise = 1U << 2U,
  // Elements are copied, never computed.
  kMovesData = 1U << 3U,
  // The result is the first operand's elements in the same order, under another shape.
  kReshapes = 1U << 4U,
  // Expands compressed weights, so folding it makes a model larger.
  kDecompresses = 1U << 5U,
  // The result is state that its users may change, so each of them has effects.
  kMutableResult = 1U << 6U,
  // Does nothing but run the graphs that its attributes name, so its effects are theirs.
  kRunsGraphs = 1U << 7U,
  // Runs one graph once, on its operands, and gives that graph's outputs.
  kCall = 1U << 8U,
  // Runs one of two graphs on the operands after the first, which chooses.
  kConditional = 1U << 9U,
  // Stands for stored data, such as sparse weights, and does not count as an operator.
  kStorage = 1U << 10U,
  // Runs its second graph on the operands, and again on the results, while its first gives true.
  kLoop = 1U << 11U,
  // Rounds floats to coarse steps, even if no type says so.
  kQuantizes = 1U << 12U,
  // Its type rule and its value rule pass on symbols for unknown sizes; see eval/facts.h.
  kTakesSymbols = 1U << 13U,
  // The results depend on the shapes of the operands, and not on their elements.
  kMeasures = 1U << 14U,
};

constexpr Trait operator|(Trait a, Trait b) {
  return static_cast<Trait>(static_cast<uint32_t>(a) | static_cast<uint32_t>(b));
}

// One use of an operator, as its type rule and its kernel see it. It owns nothing.
struct OpCall {
  struct Operand {
    const Type* type = nullptr;     // Null if the operand is absent.
    const Tensor* value = nullptr;  // Null if it is not known. A kernel gets every value.
    // For a type rule: a small integer value of which some elements are kUnknownElement.
    const Tensor* partial_value = nullptr;
  };
  static constexpr int32_t kUnknownElement = std::numeric_limits<int32_t>::min();

  const OpDef* op = nullptr;
  const Attrs* attrs = nullptr;
  std::span<const Operand> operands;
  // For a type rule: the types that the results have so far, or none for a new node.
  // For a kernel: the inferred types, with the quantization that the graph states.
  std::span<const Type> results;
  const Module* module = nullptr;    // Null for a graph outside any module.
  eval::Runtime* runtime = nullptr;  // Null for a type rule.
  const Graph* graph = nullptr;      // For a target: where the operator is, if anywhere.

  int num_operands() const { return static_cast<int>(operands.size()); }
  bool has_operand(int i) const { return i >= 0 && i < num_operands() && operands[i].type; }
  // The unknown type if the operand is absent.
  const Type& type(int i) const;
  // Null if the operand is absent or its value is not known.
  const Tensor* value(int i) const { return has_operand(i) ? operands[i].value : nullptr; }
  // The attribute, or else the operator's default, or else none.
  const Attr& attr(std::string_view key) const;
};

// Appends a type per result, as precise as the operands allow, or says why they do not fit.
// A rule gives quantization only where the operator must keep that of an operand.
using TypeRule = std::function<absl::Status(const OpCall& call, Types& results)>;

// Computes the results. kUnimplemented means that this use of the operator is not covered.
using Kernel = std::function<absl::StatusOr<std::vector<Tensor>>(const OpCall& call)>;

// Tells what it can of small integer results although some operands are not known, as when a shape
// is sliced. Gives a tensor per result, with kUnknownElement where it cannot tell, or no tensors.
using ValueRule = std::function<std::vector<Tensor>(const OpCall& call)>;

struct OpDef {
  static constexpr int kAnyNumber = std::numeric_limits<int>::max();

  std::string name;
  // Absent operands count. Those before `min_operands` must be present.
  int min_operands = 0;
  int max_operands = kAnyNumber;
  Trait traits = Trait::kNone;
  Attrs defaults = {};
  TypeRule infer = nullptr;
  Kernel kernel = nullptr;
  // '+', '-', '*' or '/' if the arithmetic operators of patterns should match this operator.
  char symbol = 0;
  // For kCall, kConditional and kLoop: the attributes that name their graphs.
  std::vector<std::string> graph_attrs = {};
  // For kCall: the attribute, of the call or else of its callee, that names a composite.
  std::string composite_attr = "Composite";
  ValueRule infer_values = nullptr;
  // What a commit demands of a node that it makes or changes, beyond the type rule. Files are not
  // held to it.
  std::function<absl::Status(const OpCall& call)> check = nullptr;
  // Whether any operator of the dialect has such an attribute. A rule that reads another one fails.
  bool (*is_attr_name)(std::string_view key) = nullptr;
  // About how many multiplications the kernel makes, where that is far more than one per element.
  double (*work)(const OpCall& call) = nullptr;
  // Whether a later definition of this name takes its place, before any graph uses it.
  bool gives_way = false;

  // Whether the operator has every one of `wanted`.
  bool has(Trait wanted) const { return (traits | wanted) == traits; }
};

// The type rule of an operator whose one result is typed like its first operand.
absl::Status SameTypeAsOperand(const OpCall& call, Types& results);

// Must outlive the graphs and rule sets made with it, and stay unchanged while threads use them.
// It starts with the two operators that every graph has: "input" and "constant".
class Registry {
 public:
  Registry();
  Registry(Registry&&) noexcept;
  Registry& operator=(Registry&&) noexcept;
  ~Registry();

  // Refuses a name that is taken. `Register({"my.op"})` is enough for patterns to match it.
  absl::Status Register(OpDef op);
  // Null if the name is unknown.
  const OpDef* Find(std::string_view name) const;
  // In order of registration.
  std::vector<const OpDef*> ops() const;

  struct Table;  // Internal.
  const Table& table() const { return *table_; }
  Table& table() { return *table_; }

 private:
  std::unique_ptr<Table> table_;
};

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_IR_OP_H_
