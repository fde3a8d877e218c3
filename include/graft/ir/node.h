// Handles to the nodes and values of a graph.
//
// A handle is a small value that only reads. It goes stale when its node is erased: it then reads
// as an empty node, and edits refuse it. It must not outlive its graph. References and views that
// a handle returns last until its node is erased.
//
// Accessors are marked pure, so that a callback which asks the same thing twice pays once.

#ifndef GRAFT_IR_NODE_H_
#define GRAFT_IR_NODE_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "graft/ir/attr.h"
#include "graft/ir/op.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"

// GCC cannot see that a reference from a temporary handle points into the graph, and would warn.
#if __has_cpp_attribute(gnu::no_dangling)
#define GRAFT_INTERNAL_HANDLE [[gnu::no_dangling]]
#else
#define GRAFT_INTERNAL_HANDLE
#endif

#pragma GCC visibility push(default)
namespace graft {

class Graph;
class Node;
class Uses;

namespace internal {
class Storage;

class Handle {
 public:
  // False for a default-constructed handle, which also stands for an absent operand.
  explicit operator bool() const { return storage_ != nullptr; }
  [[gnu::pure]] bool is_alive() const;
  // Small, dense and unique among the live nodes and values of a graph. Erasing frees it for reuse.
  uint32_t id() const { return id_; }
  // The handle must not be null.
  const Graph& graph() const;

  friend bool operator==(const Handle&, const Handle&) = default;
  template <typename H>
  friend H AbslHashValue(H state, const Handle& handle) {
    return H::combine(std::move(state), handle.id_, handle.generation_);
  }

 protected:
  friend class Storage;
  const Storage* storage_ = nullptr;
  uint32_t id_ = 0;
  uint32_t generation_ = 0;
};
}  // namespace internal

// Annotations that are not one format's alone.
// Of a value with unknown dimensions: the concrete shape that its file holds.
inline constexpr std::string_view kStoredShape = "stored_shape";
// Of a graph input that is also a constant: its tensor.
inline constexpr std::string_view kDefaultValue = "default_value";
// Of a constant: which of its file's buffers it shared with others, or 0 for none.
inline constexpr std::string_view kSharedBuffer = "shared_buffer";

// An attribute. If it is true, this use of an operator has no effects, whatever its traits say.
inline constexpr std::string_view kPureAttr = "graft.pure";
// An attribute of an operator that runs graphs: so many of its last operands are the last inputs of
// each of them, on every run, and serve nothing else.
inline constexpr std::string_view kCapturesAttr = "graft.captures";

// A place in the source from which a model was made.
struct Location {
  std::string name;
  int line = 0;
  int column = 0;
  friend bool operator==(const Location&, const Location&) = default;
};

// Where a node came from. A node that replaces several spans the first to the last of them.
struct Span {
  Location first;
  Location last;

  static Span At(const Location& location) { return {location, location}; }
  bool empty() const { return *this == Span(); }
  friend bool operator==(const Span&, const Span&) = default;
};

// A result of a node. Graph inputs and constants are nodes too.
class GRAFT_INTERNAL_HANDLE Value : public internal::Handle {
 public:
  [[gnu::pure]] const Type& type() const;
  DType dtype() const { return type().dtype(); }
  const Shape& shape() const { return type().shape(); }
  int rank() const { return type().rank(); }

  [[gnu::pure]] Node node() const;
  int result_index() const;
  [[gnu::pure]] bool is_input() const;
  [[gnu::pure]] bool is_constant() const;
  // Null unless the value is a constant whose data is at hand.
  [[gnu::pure]] const Tensor* constant() const;

  // Being a graph output counts as a use.
  Uses uses() const;
  bool has_uses() const;
  bool has_one_use() const;
  // Takes time in proportion to the number of uses.
  bool is_output() const;

  std::string_view name() const;
  // What a file format says about the value beyond its type. It never affects matching.
  [[gnu::pure]] const Attrs& annotations() const;
};

class GRAFT_INTERNAL_HANDLE ConstantValue : public Value {
 public:
  // May be opaque.
  [[gnu::pure]] const Tensor& tensor() const;
};

using Values = absl::InlinedVector<Value, 4>;

// A parameter that takes a braced list of values or any array of them.
class ValueSpan : public std::span<const Value> {
 public:
  ValueSpan() = default;
  ValueSpan(std::initializer_list<Value> values) : span(values.begin(), values.size()) {}
  ValueSpan(const Values& values) : span(values.data(), values.size()) {}
  ValueSpan(const std::vector<Value>& values) : span(values) {}
  ValueSpan(std::span<const Value> values) : span(values) {}
};

class GRAFT_INTERNAL_HANDLE Node : public internal::Handle {
 public:
  [[gnu::pure]] const OpDef& op() const;
  [[gnu::always_inline]] bool is(std::string_view op_name) const {
    // Spelled out, a comparison with a literal needs no call.
    const std::string& name = op().name;
    return name.size() == op_name.size() &&
           (op_name.empty() || std::memcmp(name.data(), op_name.data(), op_name.size()) == 0);
  }
  bool has(Trait traits) const { return op().has(traits); }
  // False for a graph input or a constant.
  bool is_operator() const;
  // Whether the node must run, and keep its place among others that must. This takes any node that
  // runs graphs to have effects; `HasEffects` in analysis.h looks into them.
  bool has_effects() const;

  [[gnu::pure]] int num_operands() const;
  // Null if the operand is absent or beyond the last.
  [[gnu::pure]] Value operand(int index) const;
  Values operands() const;

  [[gnu::pure]] int num_results() const;
  // Null if there is no such result.
  [[gnu::pure]] Value result(int index = 0) const;
  Values results() const;
  operator Value() const { return result(); }
  const Type& type() const { return result().type(); }

  // The attributes that differ from the operator's defaults.
  [[gnu::pure]] const Attrs& attrs() const;
  // The attribute, or else the operator's default, or else none.
  const Attr& attr(std::string_view key) const;

  Span span() const;
  // The host compiler's own id for the node, 0 unless set. A replacement inherits it.
  uint64_t host_id() const;
  // Whether this node runs before `other`. Inputs and constants come before every operator.
  bool is_before(Node other) const;
};

// Operand `index` of `user`, or output `index` of the graph if `user` is null.
struct Use {
  Node user;
  int index = 0;
};

// The uses of a value, latest first. A commit invalidates it.
class Uses {
 public:
  class Iterator {
   public:
    using value_type = Use;
    using difference_type = std::ptrdiff_t;

    Use operator*() const;
    Iterator& operator++();
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return use_ == 0; }

   private:
    friend class Value;
    const internal::Storage* storage_ = nullptr;
    uint32_t use_ = 0;
  };

  Iterator begin() const { return first_; }
  static std::default_sentinel_t end() { return {}; }

 private:
  friend class Value;
  Iterator first_;
};

// How messages refer to a value or a node: "%bias", or "%7" by its id if it has no name.
std::string Label(Value value);
std::string Label(Node node);

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_IR_NODE_H_
