// The concrete shapes that a file states for values with unknown dimensions. LiteRT computes them
// anew, but TFLite Micro sizes its loops by them.

#ifndef GRAFT_LIB_TFLITE_STORED_SHAPES_H_
#define GRAFT_LIB_TFLITE_STORED_SHAPES_H_

#include <vector>

#include "graft/ir/graph.h"
#include "graft/ir/type.h"
#include "lib/ir/arena.h"

namespace graft::tflite {

// The annotation's sizes for the unknown dimensions, or else 1.
Dims AnnotatedDims(const Shape& shape, const Attrs& annotations);

// Infers them from those of the inputs. Where a type rule cannot tell, annotations count, and so
// they do for the file's own tensors in a graph that no edit has touched.
class StoredShapes {
 public:
  explicit StoredShapes(const Graph& graph);

  // Null if the value's own shape is static, or has no rank.
  const Shape* Of(Value value) const {
    const Type* type = concrete_[value.id()];
    return type != nullptr && type->rank() == value.rank() ? &type->shape() : nullptr;
  }

 private:
  struct HashType {
    size_t operator()(const Type& type) const { return type.Hash(); }
  };

  const Type* Keep(const Type& type) { return &types_[types_.Intern(type)]; }
  const Type* Annotated(Value value);
  const Type* Checked(const Type& stated, const Type& inferred);

  internal::Pool<Type, HashType> types_;
  std::vector<const Type*> concrete_;  // By id. Null for a static shape.
};

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_STORED_SHAPES_H_
