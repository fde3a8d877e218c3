// The making of one graph, and of one node in it.

#ifndef GRAFT_LIB_CHECK_BUILD_H_
#define GRAFT_LIB_CHECK_BUILD_H_

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graft/meaning/sketch.h"
#include "lib/check/generator.h"

namespace graft::internal {

// What a value should be like. The pattern's tests add to it on the way down.
struct Wish {
  Type type = {};
  bool prefers_constant = false;
  std::optional<Tensor> tensor = {};
  std::optional<double> number = {};
  Attrs attrs = {};
  // For an operator that follows the pattern: its first operand.
  Value input = {};
  // Whether a test that says nothing of its wishes is to hold, which often asks for a producer.
  bool is_tested = false;
};

class Generator::Build {
 public:
  Build(Generator& generator, Choices& choices);

  Attempt Run(const Term& pattern) &&;

  // Null once anything has failed. Without a term, any value will do.
  Value Make(const Term* term, const Wish& wish, Dice dice);
  // The same for one element of a list, whose handles bind anew.
  Value MakeElement(const Term* term, const Wish& wish, Dice dice);
  // Lets the dialect finish a use whose operand has failed.
  Value StandIn() { return Keep(graph_.AddConstant(Tensor::Scalar(0.0F)), Tensor::Scalar(0.0F)); }
  // Runs the node on the sample data, and adds it if it is valid.
  Value Add(const OpDef& op, const Values& operands, const Attrs& attrs, Types results, Dice dice);

  Module& module() { return specimen_.module; }
  const Dialect& dialect() const { return generator_.dialect_; }
  const Tensor& DataOf(Value value) const;
  bool has_failed() const { return has_failed_; }

 private:
  Value MakeAnew(const Term& term, Wish wish, Dice dice);
  Value MakeOp(const Term& term, const Wish& wish, Dice dice);
  Value MakeAny(const Wish& wish, Dice dice);
  Value MakeLeaf(const Wish& wish, bool is_constant, Dice dice);
  void Surround(Node root, Dice dice);
  Value Keep(Value value, Tensor data);

  Generator& generator_;
  Choices& choices_;
  Specimen specimen_;
  Graph& graph_;
  absl::flat_hash_map<const Term*, Value> bound_;
  absl::flat_hash_map<Value, Tensor> data_;
  std::vector<Value> values_;
  std::vector<Value> taken_;  // Those that were used again.
  // Whether every shape is the same on any data.
  bool is_rigid_ = true;
  int depth_ = 0;
  bool has_failed_ = false;
  Attempt attempt_;
};

class Generator::Use : public Sketch {
 public:
  Use(Build& build, const OpDef& op, const Term& term, const Wish& wish, Dice dice);

  Value Finish() &&;

  const OpDef& op() const override { return op_; }
  Module& module() override { return build_.module(); }
  const Type& wish() const override { return wish_.type; }
  int64_t Choose(int64_t count) override { return dice_.Choose(count); }
  Value Operand(int index, const Type& wanted) override;
  Value Weights(int index, const Type& type) override;
  Value Constant(int index, const Tensor& tensor) override;
  Value Broadcasting(int first, int end, DType dtype) override;
  bool Has(int index) override;
  Dims SizesOf(Value value) const override;
  Type Quantized(DType dtype) override;
  void Set(std::string_view key, Attr value) override { attrs_.Set(key, std::move(value)); }
  void SetResults(Types types) override { results_ = std::move(types); }

 private:
  Value Fill(int index, Wish wish);
  // Null if the pattern leaves it open.
  const Term* TermOf(int index) const;

  Build& build_;
  const OpDef& op_;
  const Wish& wish_;
  Dice dice_;
  // The pattern's operands before any list, that list, and whether there may be others.
  std::vector<const Term*> terms_;
  const Term* list_ = nullptr;
  bool is_open_;
  bool has_data_ = false;
  Values operands_;
  Attrs attrs_;
  Types results_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_CHECK_BUILD_H_
