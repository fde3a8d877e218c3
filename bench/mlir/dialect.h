// The operators of ../dialect.h on MLIR, and a builder for their graphs.

#ifndef GRAFT_BENCH_MLIR_DIALECT_H_
#define GRAFT_BENCH_MLIR_DIALECT_H_

#include <utility>

#include "mlir/Dialect/PDL/IR/PDL.h"
#include "mlir/Dialect/PDLInterp/IR/PDLInterp.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"

namespace peer {

using mlir::Operation;
using mlir::Value;

#define PEER_OP(Name, spelling)                                               \
  struct Name : mlir::Op<Name, mlir::OpTrait::ZeroRegions> {                  \
    MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Name)                        \
    using Op::Op;                                                             \
    static llvm::StringRef getOperationName() { return spelling; }            \
    static llvm::ArrayRef<llvm::StringRef> getAttributeNames() { return {}; } \
  }
PEER_OP(Input, "b.input");
PEER_OP(Output, "b.output");
PEER_OP(Const, "b.const");
PEER_OP(Conv, "b.conv");
PEER_OP(Add, "b.add");
PEER_OP(Relu, "b.relu");
PEER_OP(Fused, "b.fused");
PEER_OP(Neg, "b.neg");
PEER_OP(Tanh, "b.tanh");
PEER_OP(Relu6, "b.relu6");
PEER_OP(Reshape, "b.reshape");
PEER_OP(Swish, "b.swish");
PEER_OP(Mul, "b.mul");
PEER_OP(Transpose, "b.transpose");

struct Dialect : mlir::Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Dialect)
  explicit Dialect(mlir::MLIRContext* context)
      : mlir::Dialect("b", context, mlir::TypeID::get<Dialect>()) {
    addOperations<Input, Output, Const, Conv, Add, Relu, Fused, Neg, Tanh, Relu6, Reshape, Swish,
                  Mul, Transpose>();
    allowUnknownOperations();
  }
  static llvm::StringRef getDialectNamespace() { return "b"; }
};

struct Context : mlir::MLIRContext {
  Context() : mlir::MLIRContext(Threading::DISABLED) {
    loadDialect<Dialect, mlir::pdl::PDLDialect, mlir::pdl_interp::PDLInterpDialect>();
  }
};

using Graph = mlir::OwningOpRef<mlir::ModuleOp>;

class Builder {
 public:
  explicit Builder(Context& context)
      : builder_(&context),
        type_(mlir::RankedTensorType::get({1, 8, 8, 16}, builder_.getF32Type())),
        graph_(mlir::ModuleOp::create(builder_.getUnknownLoc())) {
    builder_.setInsertionPointToEnd(graph_->getBody());
  }

  template <typename Op>
  Value Make(mlir::ValueRange operands = {}) {
    mlir::OperationState state(builder_.getUnknownLoc(), Op::getOperationName(), operands, type_);
    return builder_.create(state)->getResult(0);
  }
  Graph Finish(Value output) {
    Make<Output>(output);
    return std::move(graph_);
  }

 private:
  mlir::OpBuilder builder_;
  mlir::Type type_;
  Graph graph_;
};

inline double CountOperators(const Graph& graph) {
  return static_cast<double>(llvm::count_if(
      *graph.get().getBody(), [](Operation& op) { return !llvm::isa<Input, Output, Const>(op); }));
}

}  // namespace peer

#endif  // GRAFT_BENCH_MLIR_DIALECT_H_
