// The workloads of ../throughput.cc on MLIR, set up to be as fast and as small as it can be:
// registered operators, C++ patterns, no threads, no locations, no folding and no verifier.

#include <cstdint>
#include <iterator>
#include <memory>
#include <string>
#include <utility>

#include "bench/heap.h"
#include "benchmark/benchmark.h"
#include "mlir/Dialect/PDL/IR/PDL.h"
#include "mlir/Dialect/PDLInterp/IR/PDLInterp.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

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

struct Dialect : mlir::Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Dialect)
  explicit Dialect(mlir::MLIRContext* context)
      : mlir::Dialect("b", context, mlir::TypeID::get<Dialect>()) {
    addOperations<Input, Output, Const, Conv, Add, Relu, Fused, Neg, Tanh>();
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

Graph FuseGraph(Context& context, int64_t blocks) {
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

Graph CancelGraph(Context& context, int64_t blocks) {
  Builder b(context);
  Value x = b.Make<Input>();
  for (int64_t i = 0; i < blocks; ++i) {
    for (int k = 0; k < 4; ++k) x = b.Make<Neg>(x);
    x = b.Make<Tanh>(x);
  }
  return b.Finish(x);
}

double CountOperators(const Graph& graph) {
  return static_cast<double>(llvm::count_if(
      *graph.get().getBody(), [](Operation& op) { return !llvm::isa<Input, Output, Const>(op); }));
}

// The producer of an operand, if it is an `Op` that nothing else uses.
template <typename Op>
Operation* Private(Operation* user) {
  Operation* producer = user->getOperand(0).getDefiningOp();
  return llvm::isa<Op>(producer) && producer->hasOneUse() ? producer : nullptr;
}

bool IsConstant(Value value) { return llvm::isa<Const>(value.getDefiningOp()); }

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

struct CancelPattern : mlir::RewritePattern {
  CancelPattern(Context* context, int64_t& count)
      : RewritePattern("b.neg", 1, context), count(count) {}

  mlir::LogicalResult matchAndRewrite(Operation* outer,
                                      mlir::PatternRewriter& rewriter) const override {
    Operation* inner = Private<Neg>(outer);
    if (inner == nullptr) return mlir::failure();
    rewriter.replaceOp(outer, inner->getOperand(0));
    rewriter.eraseOp(inner);
    ++count;
    return mlir::success();
  }

  int64_t& count;
};

std::string OtherInPdl(const std::string& name) {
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

enum class Driver : uint8_t { kGreedy, kWalk, kPdl };

void Walk(mlir::ModuleOp graph, const mlir::FrozenRewritePatternSet& patterns) {
  struct Rewriter : mlir::PatternRewriter {
    explicit Rewriter(mlir::MLIRContext* context) : PatternRewriter(context) {}
  } rewriter(graph.getContext());
  mlir::PatternApplicator applicator(patterns);
  applicator.applyDefaultCostModel();
  for (Operation& op : llvm::make_early_inc_range(*graph.getBody())) {
    (void)applicator.matchAndRewrite(&op, rewriter);
  }
}

void Measure(benchmark::State& state, Driver driver, bool cancels, int64_t blocks, int64_t others) {
  Context context;
  int64_t rewrites = 0;
  mlir::RewritePatternSet set(&context);
  if (cancels) {
    set.add<CancelPattern>(&context, rewrites);
  } else {
    set.add<FusePattern>(&context, rewrites);
  }
  std::string pdl;
  for (int64_t k = 0; k < others; ++k) {
    const std::string name = "b.other_" + std::to_string(k);
    if (driver == Driver::kPdl) {
      pdl += OtherInPdl(name);
    } else {
      set.add<OtherPattern>(&context, name);
    }
  }
  if (!pdl.empty())
    set.add(mlir::PDLPatternModule(mlir::parseSourceString<mlir::ModuleOp>(pdl, &context)));
  const mlir::FrozenRewritePatternSet patterns(std::move(set));

  mlir::GreedyRewriteConfig config;
  config.useTopDownTraversal = true;
  config.maxIterations = 1;
  config.enableRegionSimplification = mlir::GreedySimplifyRegionLevel::Disabled;
  Graph graph;
  double operators = 0;
  while (state.KeepRunning()) {
    state.PauseTiming();
    graph = nullptr;
    // Without this the next graph is scattered over the last one's holes, and MLIR is slower.
    malloc_trim(0);
    graph = cancels ? CancelGraph(context, blocks) : FuseGraph(context, blocks);
    operators = CountOperators(graph);
    rewrites = 0;
    state.ResumeTiming();
    if (driver == Driver::kGreedy) {
      (void)mlir::applyPatternsAndFoldGreedily(graph->getBodyRegion(), patterns, config);
    } else {
      Walk(*graph, patterns);
    }
  }
  state.counters["per_operator"] = benchmark::Counter(
      operators, benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert);
  state.counters["rewrites"] = static_cast<double>(rewrites);
  state.counters["operators_left"] = CountOperators(graph);
}

void Fuse(benchmark::State& state, Driver driver) {
  Measure(state, driver, false, state.range(), 0);
}
BENCHMARK_CAPTURE(Fuse, walk, Driver::kWalk)->Arg(3'000)->Arg(300'000);
BENCHMARK_CAPTURE(Fuse, greedy, Driver::kGreedy)->Arg(3'000)->Arg(300'000);

void Cancel(benchmark::State& state, Driver driver) {
  Measure(state, driver, true, state.range(), 0);
}
BENCHMARK_CAPTURE(Cancel, walk, Driver::kWalk)->Arg(2'000)->Arg(200'000);
BENCHMARK_CAPTURE(Cancel, greedy, Driver::kGreedy)->Arg(2'000)->Arg(200'000);

void Many(benchmark::State& state, Driver driver) {
  Measure(state, driver, false, 3'000, state.range() - 1);
}
BENCHMARK_CAPTURE(Many, walk, Driver::kWalk)->Arg(100)->Arg(1'000);
BENCHMARK_CAPTURE(Many, pdl, Driver::kPdl)->Arg(100)->Arg(1'000);

void Heap(benchmark::State& state) {
  Context context;
  while (state.KeepRunning()) {
    const double before = graft::bench::HeapBytes();
    const Graph graph = FuseGraph(context, state.range());
    state.counters["bytes_per_operator"] =
        (graft::bench::HeapBytes() - before) / CountOperators(graph);
  }
}
BENCHMARK(Heap)->Arg(300'000)->Iterations(1);

}  // namespace peer
