// How a dialect makes up valid uses of its operators, for `CheckRule`.
//
// A sketch is one node in the making. The dialect says what its operands should be like, and gets
// what the rule's pattern makes of that. A use that turns out wrong is dropped, so it need only be
// right often. An operator that the dialect leaves alone gets operands that broadcast.

#ifndef GRAFT_MEANING_SKETCH_H_
#define GRAFT_MEANING_SKETCH_H_

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "graft/ir/module.h"
#include "graft/ir/node.h"

#pragma GCC visibility push(default)
namespace graft {

class Sketch {
 public:
  virtual ~Sketch() = default;

  virtual const OpDef& op() const = 0;
  // For the graphs that the operator runs.
  virtual Module& module() = 0;
  // What the node's user would like it to give. Any part may be unknown.
  virtual const Type& wish() const = 0;

  // Every random choice must come from here, so that a counterexample can shrink towards 0.
  virtual int64_t Choose(int64_t count) = 0;
  bool OneIn(int64_t count) { return Choose(count) == count - 1; }
  template <typename T>
  T Pick(std::initializer_list<T> any) {
    return any.begin()[Choose(std::ssize(any))];
  }

  // Makes an operand. What `wanted` leaves unknown is chosen; a shape without a rank follows the
  // node's own wish.
  virtual Value Operand(int index, const Type& wanted) = 0;
  Value Operand(int index) { return Operand(index, {}); }
  Value OfRank(int index, int rank) {
    return Operand(index, {DType::kUnknown, Dims(rank, kDynamic)});
  }
  // One that is mostly a constant: with any numbers, or with these.
  virtual Value Weights(int index, const Type& type) = 0;
  virtual Value Constant(int index, const Tensor& tensor) = 0;
  Value Ints(int index, const Dims& numbers, const Shape& shape) {
    return Constant(index, Tensor::FromInts({DType::kInt32, shape}, numbers));
  }
  Value Ints(int index, const Dims& numbers) { return Ints(index, numbers, {std::ssize(numbers)}); }
  // Makes the operands from `first` to before `end`, of one element type and broadcasting.
  virtual Value Broadcasting(int first, int end, DType dtype) = 0;
  // Whether an optional operand, or a further one of a list, is to be there.
  virtual bool Has(int index) = 0;

  // The sizes that a value has on the sample data, even where its type does not tell.
  virtual Dims SizesOf(Value value) const = 0;
  // That element type, with a scale and a zero point.
  virtual Type Quantized(DType dtype) = 0;

  // The pattern's `has_attr` overrides this.
  virtual void Set(std::string_view key, Attr value) = 0;
  // Only for what the type rule cannot tell. Quantization otherwise follows the first operand.
  virtual void SetResults(Types types) = 0;

  // Choices that many operators share.

  // An axis, which `spelled` may count from the end.
  int64_t Axis(Value x, int64_t* spelled = nullptr);
  Dims Axes(Value x);
  Dims Shuffled(int64_t count);
  // Another shape with as many elements.
  Dims Regrouped(Value x);
  // Positions along an axis: in order, in steps, repeated or at random.
  Dims Positions(int64_t extent);
  // Two amounts for each axis. Those of an image are often its height and width alone.
  Dims Amounts(int rank, int first_spatial_axis);
};

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_MEANING_SKETCH_H_
