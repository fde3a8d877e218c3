// The same two rules on an MLIR function, through MLIR's greedy driver and through Graft. It fails
// unless both give the same IR, and prints how long each takes.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "bridge.h"
#include "graft/graft.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace {

namespace arith = mlir::arith;
using Function = mlir::OwningOpRef<mlir::func::FuncOp>;

constexpr int kRuns = 15;

// a - (-b) -> a + b, and a * b + c -> fma(a, b, c)
absl::StatusOr<graft::RuleSet> GraftRules(graft::Registry& ops) {
  using namespace graft;
  for (const char* name : {"arith.addf", "arith.subf", "arith.mulf", "arith.negf", "math.fma"})
    GRAFT_RETURN_IF_ERROR(ops.Register({name, 1, 3, Trait::kPure, {}, SameTypeAsOperand}));
  auto a = wildcard(), b = wildcard(), c = wildcard();
  const Rule add("AddNegated", is_op("arith.subf")(a, is_op("arith.negf")(b)),
                 [=](const Match& match, Edit& edit) {
                   return edit.Replace(match.root(), edit.Op("arith.addf", {match[a], match[b]}));
                 });
  const Rule fuse("Fuse", is_op("arith.addf")(is_op("arith.mulf")(a, b), c),
                  [=](const Match& match, Edit& edit) {
                    return edit.Replace(match.root(),
                                        edit.Op("math.fma", {match[a], match[b], match[c]}));
                  });
  return RuleSet::Compile(ops, {add, fuse});
}

mlir::LogicalResult AddNegated(arith::SubFOp op, mlir::PatternRewriter& rewriter) {
  auto negated = op.getRhs().getDefiningOp<arith::NegFOp>();
  if (!negated || !negated->hasOneUse()) return mlir::failure();
  rewriter.replaceOpWithNewOp<arith::AddFOp>(op, op.getLhs(), negated.getOperand());
  return mlir::success();
}

mlir::LogicalResult Fuse(arith::AddFOp op, mlir::PatternRewriter& rewriter) {
  auto product = op.getLhs().getDefiningOp<arith::MulFOp>();
  if (!product || !product->hasOneUse()) return mlir::failure();
  rewriter.replaceOpWithNewOp<mlir::math::FmaOp>(op, product.getLhs(), product.getRhs(),
                                                 op.getRhs());
  return mlir::success();
}

// Steps of x -> tanh(x * w + y). Each `period`-th is x * w - (-y), and the others add two sums.
Function MakeFunction(mlir::MLIRContext& context, int steps, int period) {
  mlir::OpBuilder builder(&context);
  const mlir::Type f32 = builder.getF32Type();
  Function function = mlir::func::FuncOp::create(builder.getUnknownLoc(), "f",
                                                 builder.getFunctionType({f32, f32}, f32));
  builder.setInsertionPointToStart(function->addEntryBlock());
  mlir::Value x = function->getArgument(0), y = x;
  const mlir::Value w = function->getArgument(1);
  for (int step = 0; step < steps; ++step) {
    const auto at = [&](unsigned column) {
      return mlir::FileLineColLoc::get(&context, "f.py", step, column);
    };
    mlir::Value sum;
    if (step % period == 0) {
      const mlir::Value product = builder.create<arith::MulFOp>(at(1), x, w);
      sum = builder.create<arith::SubFOp>(at(3), product, builder.create<arith::NegFOp>(at(2), y));
    } else {
      sum = builder.create<arith::AddFOp>(at(2), builder.create<arith::AddFOp>(at(1), x, w), y);
    }
    y = std::exchange(x, builder.create<mlir::math::TanhOp>(at(4), sum));
  }
  builder.create<mlir::func::ReturnOp>(builder.getUnknownLoc(), x);
  return function;
}

struct Result {
  double milliseconds;
  std::string text;  // With locations. Empty after an error.
};

Result Time(Function function, const std::function<bool(mlir::func::FuncOp)>& rewrite) {
  const auto start = std::chrono::steady_clock::now();
  const bool ok = rewrite(*function);
  Result result = {
      std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count()};
  llvm::raw_string_ostream stream(result.text);
  if (ok) function->print(stream, mlir::OpPrintingFlags().enableDebugInfo());
  return result;
}

double Median(std::vector<double> numbers) {
  std::ranges::sort(numbers);
  return numbers[numbers.size() / 2];
}

}  // namespace

int main() {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<arith::ArithDialect, mlir::func::FuncDialect, mlir::math::MathDialect>();
  mlir::RewritePatternSet set(&context);
  set.add(AddNegated).add(Fuse);
  const mlir::FrozenRewritePatternSet patterns(std::move(set));
  graft::Registry ops;
  const absl::StatusOr<graft::RuleSet> rules = GraftRules(ops);
  if (!rules.ok()) return 1;

  std::puts("| Steps | Rewritten | MLIR's driver, ms | Graft with copies, ms | Ratio |");
  std::puts("| ---: | ---: | ---: | ---: | ---: |");
  for (const auto& [steps, period] : {std::pair(500, 1), {500, 20}, {20000, 1}, {20000, 20}}) {
    std::vector<double> theirs, ours, ratios;
    for (int run = 0; run < kRuns; ++run) {
      const Result greedy = Time(MakeFunction(context, steps, period), [&](mlir::func::FuncOp f) {
        return mlir::succeeded(
            mlir::applyPatternsAndFoldGreedily(f, patterns, {.useTopDownTraversal = true}));
      });
      const Result replayed = Time(MakeFunction(context, steps, period), [&](mlir::func::FuncOp f) {
        return Bridge(ops, f.front()).Rewrite(*rules).ok();
      });
      if (replayed.text != greedy.text || greedy.text.find("math.fma") == std::string::npos) {
        std::fputs("the two results differ\n", stderr);
        return 1;
      }
      theirs.push_back(greedy.milliseconds), ours.push_back(replayed.milliseconds);
      ratios.push_back(greedy.milliseconds / replayed.milliseconds);
    }
    std::printf("| %d | %d%% | %.2f | %.2f | %.2f |\n", steps, 100 / period, Median(theirs),
                Median(ours), Median(ratios));
  }
}
