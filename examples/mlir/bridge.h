// Runs Graft's rules on a block of MLIR: copies it in, rewrites the copy, and replays the log.
// Operators that no rule touches stay the very same objects.

#ifndef GRAFT_EXAMPLES_MLIR_BRIDGE_H_
#define GRAFT_EXAMPLES_MLIR_BRIDGE_H_

#include <string>
#include <utility>
#include <vector>

#include "graft/graft.h"
#include "llvm/ADT/DenseMap.h"
#include "mlir/IR/Builders.h"

// Rules see the names and types of operators, and may make operators of the types that are there.
// The block's operators must have no regions.
class Bridge {
 public:
  Bridge(const graft::Registry& registry, mlir::Block& block) : graph_(registry), block_(block) {}

  absl::Status Rewrite(const graft::RuleSet& rules) {
    CopyIn();
    graft::EditLog log;
    const graft::RewriteOptions options = {.repeat = graft::Repeat::kUntilStable,
                                           .observers = {&log}};
    GRAFT_RETURN_IF_ERROR(graft::Rewrite(graph_, rules, options).status());
    ops_.resize(graph_.id_limit()), values_.resize(graph_.id_limit());
    for (const graft::EditLog::Entry& entry : log.entries()) Replay(entry);
    return absl::OkStatus();
  }

 private:
  // Graft needs to know no more of a type than whether it equals another.
  const graft::Type& TypeOf(mlir::Type type) {
    const auto [known, is_new] = graft_types_.try_emplace(type);
    if (is_new) {
      known->second =
          graft::Type(graft::DType::kVariant, {}).WithHostData(std::to_string(types_.size()));
      types_.push_back(type);
    }
    return known->second;
  }

  void Bind(graft::Value ours, mlir::Value theirs) {
    if (values_.size() <= ours.id()) ops_.resize(2 * ours.id()), values_.resize(2 * ours.id());
    values_[ours.id()] = theirs;
  }

  void CopyIn() {
    llvm::DenseMap<mlir::Value, graft::Value> copies(block_.getOperations().size());
    for (const mlir::Value argument : block_.getArguments())
      Bind(copies[argument] = graph_.AddInput(TypeOf(argument.getType())), argument);
    for (mlir::Operation& op : block_.without_terminator()) {
      graft::Values operands;
      graft::Types types;
      for (const mlir::Value operand : op.getOperands()) operands.push_back(copies[operand]);
      for (const mlir::Type type : op.getResultTypes()) types.push_back(TypeOf(type));
      const graft::Node node = graph_.AddNode(op.getName().getStringRef(), operands, {}, types);
      for (const mlir::OpResult result : op.getResults())
        Bind(copies[result] = node.result(static_cast<int>(result.getResultNumber())), result);
      if (ops_.size() <= node.id()) ops_.resize(graph_.id_limit());
      ops_[node.id()] = &op;
    }
    for (const mlir::Value output : block_.getTerminator()->getOperands())
      graph_.AddOutput(copies[output]);
  }

  mlir::Operation* Create(const graft::EditLog::NodeState& state) {
    mlir::OperationState wanted(ops_[state.origin.id()]->getLoc(), state.op->name);
    for (const graft::Type& type : state.types)
      wanted.addTypes(types_[std::stoi(std::string(type.host_data()))]);
    for (const graft::Value operand : state.operands) wanted.addOperands(values_[operand.id()]);
    mlir::Operation* op = mlir::OpBuilder::atBlockTerminator(&block_).create(wanted);
    for (size_t i = 0; i < state.results.size(); ++i)
      values_[state.results[i].id()] = op->getResult(i);
    return op;
  }

  void Replay(const graft::EditLog::Entry& entry) {
    for (const graft::EditLog::NodeState& state : entry.nodes) {
      mlir::Operation*& op = ops_[state.node.id()];
      if (op == nullptr) op = Create(state);
      for (size_t i = 0; i < state.operands.size(); ++i)
        op->setOperand(i, values_[state.operands[i].id()]);
      mlir::Operation* previous = state.previous ? ops_[state.previous.id()] : nullptr;
      if (op->getPrevNode() == previous) continue;
      previous != nullptr ? op->moveAfter(previous) : op->moveBefore(&block_.front());
    }
    for (const auto& [index, output] : entry.outputs)
      block_.getTerminator()->setOperand(index, values_[output.value.id()]);
    for (const graft::Node node : entry.erased) std::exchange(ops_[node.id()], nullptr)->erase();
  }

  graft::Graph graph_;
  mlir::Block& block_;
  llvm::DenseMap<mlir::Type, graft::Type> graft_types_;
  std::vector<mlir::Type> types_;
  // By the id of a node or a value.
  std::vector<mlir::Operation*> ops_;
  std::vector<mlir::Value> values_;
};

#endif  // GRAFT_EXAMPLES_MLIR_BRIDGE_H_
