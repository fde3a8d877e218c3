// The graphs and rules of ../workloads.h on MLIR. Names and attributes are interned ahead.

#ifndef GRAFT_BENCH_MLIR_WORKLOADS_H_
#define GRAFT_BENCH_MLIR_WORKLOADS_H_

#include <cstdint>
#include <string>

#include "bench/fingerprint.h"
#include "bench/mlir/dialect.h"
#include "mlir/IR/PatternMatch.h"

namespace peer {

inline Graph FuseGraph(Context& context, int64_t blocks) {
  Builder b(context);
  Value x = b.Make<Input>();
  Value skip = x;
  for (int64_t i = 0; i < blocks; ++i) {
    const Value conv = b.Make<Conv>({x, b.Make<Const>()});
    x = b.Make<Relu>(b.Make<Add>({conv, b.Make<Const>()}));
    if (i % 2 == 1) skip = x = b.Make<Add>({x, skip});
  }
  return b.Finish(x);
}

inline Graph CancelGraph(Context& context, int64_t blocks) {
  Builder b(context);
  Value x = b.Make<Input>();
  for (int64_t i = 0; i < blocks; ++i) {
    for (int k = 0; k < 4; ++k) x = b.Make<Neg>(x);
    x = b.Make<Tanh>(x);
  }
  return b.Finish(x);
}

inline Graph ActivateGraph(Context& context, int64_t blocks) {
  Builder b(context);
  Value x = b.Make<Input>();
  for (int64_t i = 0; i < blocks; ++i) {
    const Value conv = b.Make<Conv>({x, b.Make<Const>()});
    x = i % 2 == 0 ? b.Make<Relu>(conv) : b.Make<Relu6>(b.Make<Reshape>(conv));
  }
  return b.Finish(x);
}

inline Graph LowerGraph(Context& context, int64_t blocks) {
  Builder b(context);
  Value x = b.Make<Input>();
  for (int64_t i = 0; i < blocks; ++i) x = b.Make<Swish>(b.Make<Conv>({x, b.Make<Const>()}));
  return b.Finish(x);
}

inline Graph HoistGraph(Context& context, int64_t blocks) {
  Builder b(context);
  Value x = b.Make<Input>();
  for (int64_t i = 0; i < blocks; ++i) {
    x = b.Make<Transpose>(b.Make<Conv>({x, b.Make<Const>()}));
    x = b.Make<Transpose>(b.Make<Neg>(b.Make<Tanh>(b.Make<Neg>(x))));
  }
  return b.Finish(x);
}

// The producer of an operand, if it is any `Op` that nothing else uses.
template <typename... Op>
Operation* Private(Operation* user) {
  Operation* producer = user->getOperand(0).getDefiningOp();
  return llvm::isa<Op...>(producer) && producer->hasOneUse() ? producer : nullptr;
}

inline bool IsConstant(Value value) { return llvm::isa<Const>(value.getDefiningOp()); }

struct FusePattern : mlir::RewritePattern {
  FusePattern(Context* context, int64_t& count)
      : RewritePattern("b.relu", 1, context), fused("b.fused", context), count(count) {}

  mlir::LogicalResult matchAndRewrite(Operation* relu,
                                      mlir::PatternRewriter& rewriter) const override {
    Operation* add = Private<Add>(relu);
    Operation* conv = add != nullptr ? Private<Conv>(add) : nullptr;
    if (conv == nullptr || !IsConstant(conv->getOperand(1)) || !IsConstant(add->getOperand(1))) {
      return mlir::failure();
    }
    mlir::OperationState state(relu->getLoc(), fused);
    state.addOperands({conv->getOperand(0), conv->getOperand(1), add->getOperand(1)});
    state.addTypes(relu->getResult(0).getType());
    rewriter.replaceOp(relu, rewriter.create(state));
    rewriter.eraseOp(add);
    rewriter.eraseOp(conv);
    ++count;
    return mlir::success();
  }

  mlir::OperationName fused;
  int64_t& count;
};

struct OtherPattern : mlir::RewritePattern {
  OtherPattern(Context* context, const std::string& name)
      : RewritePattern("b.relu", 2, context), other(name, context) {}

  mlir::LogicalResult matchAndRewrite(Operation* relu,
                                      mlir::PatternRewriter& rewriter) const override {
    Operation* add = Private<Add>(relu);
    Operation* inner = add != nullptr ? add->getOperand(0).getDefiningOp() : nullptr;
    if (inner == nullptr || inner->getName() != other) return mlir::failure();
    rewriter.replaceOp(relu, inner->getOperand(0));
    return mlir::success();
  }

  mlir::OperationName other;
};

template <typename Op>
struct CancelPattern : mlir::RewritePattern {
  CancelPattern(Context* context, int64_t& count)
      : RewritePattern(Op::getOperationName(), 1, context), count(count) {}

  mlir::LogicalResult matchAndRewrite(Operation* outer,
                                      mlir::PatternRewriter& rewriter) const override {
    Operation* inner = Private<Op>(outer);
    if (inner == nullptr) return mlir::failure();
    rewriter.replaceOp(outer, inner->getOperand(0));
    rewriter.eraseOp(inner);
    ++count;
    return mlir::success();
  }

  int64_t& count;
};

template <typename Root>
struct ActivatePattern : mlir::RewritePattern {
  ActivatePattern(Context* context, int64_t& count)
      : RewritePattern(Root::getOperationName(), 1, context),
        key(mlir::StringAttr::get(context, "activation")),
        name(mlir::StringAttr::get(context, Root::getOperationName().drop_front(2))),
        count(count) {}

  mlir::LogicalResult matchAndRewrite(Operation* root,
                                      mlir::PatternRewriter& rewriter) const override {
    Operation* reshape = Private<Reshape>(root);
    Operation* producer = Private<Conv, Add>(reshape != nullptr ? reshape : root);
    if (producer == nullptr || producer->hasAttr(key)) return mlir::failure();
    rewriter.modifyOpInPlace(producer, [&] { producer->setAttr(key, name); });
    rewriter.replaceOp(root, root->getOperand(0));
    ++count;
    return mlir::success();
  }

  mlir::StringAttr key;
  mlir::StringAttr name;
  int64_t& count;
};

struct LowerPattern : mlir::RewritePattern {
  LowerPattern(Context* context, int64_t& count)
      : RewritePattern("b.swish", 1, context),
        constant("b.const", context),
        add("b.add", context),
        relu6("b.relu6", context),
        mul("b.mul", context),
        count(count) {}

  mlir::LogicalResult matchAndRewrite(Operation* swish,
                                      mlir::PatternRewriter& rewriter) const override {
    const Value x = swish->getOperand(0);
    const auto make = [&](mlir::OperationName name, mlir::ValueRange operands) -> Value {
      mlir::OperationState state(swish->getLoc(), name);
      state.addOperands(operands);
      state.addTypes(x.getType());
      return rewriter.create(state)->getResult(0);
    };
    rewriter.replaceOp(swish, make(mul, {x, make(relu6, make(add, {x, make(constant, {})}))}));
    ++count;
    return mlir::success();
  }

  mlir::OperationName constant, add, relu6, mul;
  int64_t& count;
};

struct HoistPattern : mlir::RewritePattern {
  HoistPattern(Context* context, int64_t& count)
      : RewritePattern("b.transpose", 1, context), count(count) {}

  mlir::LogicalResult matchAndRewrite(Operation* transpose,
                                      mlir::PatternRewriter& rewriter) const override {
    Operation* f = Private<Neg, Tanh>(transpose);
    if (f == nullptr) return mlir::failure();
    const auto clone = [&](Operation* op, Value operand) {
      Operation* copy = rewriter.clone(*op);
      copy->setOperand(0, operand);
      return copy->getResult(0);
    };
    rewriter.replaceOp(transpose, clone(f, clone(transpose, f->getOperand(0))));
    rewriter.eraseOp(f);
    ++count;
    return mlir::success();
  }

  int64_t& count;
};

inline std::string OtherInPdl(const std::string& name) {
  return R"(pdl.pattern : benefit(2) {
    %t = type
    %x = operand
    %o = operation ")" +
         name + R"("(%x : !pdl.value) -> (%t : !pdl.type)
    %ov = result 0 of %o
    %c = operation "b.const" -> (%t : !pdl.type)
    %cv = result 0 of %c
    %a = operation "b.add"(%ov, %cv : !pdl.value, !pdl.value) -> (%t : !pdl.type)
    %av = result 0 of %a
    %r = operation "b.relu"(%av : !pdl.value) -> (%t : !pdl.type)
    rewrite %r { replace %r with (%x : !pdl.value) }
  }
  )";
}

inline uint32_t FingerprintOf(const Graph& graph) {
  llvm::DenseMap<Value, uint32_t> prints;
  for (Operation& op : *graph.get().getBody()) {
    if (llvm::isa<Input, Const>(op)) continue;
    if (llvm::isa<Output>(op)) return prints.lookup(op.getOperand(0));
    graft::bench::Fingerprint print;
    print.Add(op.getName().stripDialect());
    if (const auto name = op.getAttrOfType<mlir::StringAttr>("activation")) {
      print.Add(name.getValue());
    }
    for (const Value operand : op.getOperands()) print.Add(prints.lookup(operand));
    prints[op.getResult(0)] = print.value();
  }
  return 0;
}

}  // namespace peer

#endif  // GRAFT_BENCH_MLIR_WORKLOADS_H_
