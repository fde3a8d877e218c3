// Attributes: the named constants that configure an operator or describe a graph or a module.
//
// Reading an attribute as a kind that it is not gives that kind's zero, never a fault.

#ifndef GRAFT_IR_ATTR_H_
#define GRAFT_IR_ATTR_H_

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graft/ir/tensor.h"
#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft {

// Names a graph by its position in the module.
struct GraphRef {
  int index = -1;
  friend bool operator==(GraphRef, GraphRef) = default;
};

class Attr {
 public:
  enum class Kind : uint8_t {
    kNone,
    kBool,
    kInt,
    kFloat,
    kString,  // Any bytes.
    kInts,    // Every list that holds only integers, the empty one included.
    kList,
    kType,
    kTensor,
    kGraph,
  };

  Attr() = default;
  template <std::integral T>
  Attr(T value)
      : kind_(std::same_as<T, bool> ? Kind::kBool : Kind::kInt),
        scalar_(static_cast<int64_t>(value)) {}
  Attr(double value);
  Attr(const char* value);
  Attr(std::string_view value);
  Attr(std::string value);
  Attr(std::vector<int64_t> values);
  Attr(std::vector<Attr> values);
  Attr(Type value);
  Attr(Tensor value);
  Attr(GraphRef value);
  static Attr Ints(std::span<const int64_t> values);
  static Attr Ints(std::initializer_list<int64_t> values);

  Kind kind() const { return kind_; }
  bool is_none() const { return kind_ == Kind::kNone; }

  bool as_bool() const { return as_int() != 0; }
  int64_t as_int() const { return kind_ == Kind::kInt || kind_ == Kind::kBool ? scalar_ : 0; }
  double as_float() const;  // Of an integer too.
  std::string_view as_string() const;
  std::span<const int64_t> as_ints() const;
  std::vector<Attr> as_list() const;  // Of integers too.
  const Type& as_type() const;
  const Tensor& as_tensor() const;
  GraphRef as_graph() const;

  size_t Hash() const;
  // Floats compare by their bits, and no kind equals another.
  friend __attribute__((visibility("default"))) bool operator==(const Attr& a, const Attr& b);

 private:
  template <typename T>
  const T& payload() const;

  Kind kind_ = Kind::kNone;
  int64_t scalar_ = 0;
  std::shared_ptr<const void> payload_;
};

// A small dictionary, sorted by key.
class Attrs {
 public:
  using Entry = std::pair<std::string, Attr>;

  Attrs() = default;
  Attrs(std::initializer_list<Entry> entries);

  // Null if the key is absent.
  const Attr* Find(std::string_view key) const { return empty() ? nullptr : Search(key); }
  // None if the key is absent.
  const Attr& operator[](std::string_view key) const {
    const Attr* value = Find(key);
    return value != nullptr ? *value : kNone;
  }
  void Set(std::string_view key, Attr value);
  void Erase(std::string_view key);
  // A copy in which the entries of `changes` are added or take the place of those here.
  Attrs With(const Attrs& changes) const;

  bool empty() const { return entries_.empty(); }
  size_t size() const { return entries_.size(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  size_t Hash() const;
  friend __attribute__((visibility("default"))) bool operator==(const Attrs& a, const Attrs& b);

 private:
  static const Attr kNone;

  [[gnu::pure]] const Attr* Search(std::string_view key) const;

  std::vector<Entry> entries_;
};

// Every graph that the attributes name, in order of their keys.
std::vector<GraphRef> GraphsIn(const Attrs& attrs);

std::string ToString(const Attr& attr);
std::string ToString(const Attrs& attrs);

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_IR_ATTR_H_
