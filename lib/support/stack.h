#ifndef GRAFT_LIB_SUPPORT_STACK_H_
#define GRAFT_LIB_SUPPORT_STACK_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

namespace graft::internal {

// A vector of plain records for the rewriter's inner loops. Unlike `std::vector::push_back`, its
// `push` is small enough that compilers always inline it and build the record in place.
template <typename T>
class Stack {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Stack() = default;
  Stack(const Stack& other) : items_(other.begin(), other.end()), end_(limit()) {}
  Stack& operator=(const Stack&) = delete;
  ~Stack() = default;

  bool empty() const { return end_ == begin(); }
  uint32_t size() const { return static_cast<uint32_t>(end_ - begin()); }
  T& operator[](size_t index) { return items_[index]; }
  const T& operator[](size_t index) const { return items_[index]; }
  T& back() { return end_[-1]; }
  T* begin() { return items_.data(); }
  T* end() { return end_; }
  const T* begin() const { return items_.data(); }
  const T* end() const { return end_; }

  [[gnu::always_inline]] void push(T item) {
    if (end_ == limit()) [[unlikely]]
      reserve((2 * items_.size()) + 16);
    *end_++ = item;
  }
  T pop() { return *--end_; }
  void truncate(size_t size) { end_ = begin() + size; }
  // The records can be read until the next `push`.
  void clear() { end_ = begin(); }
  [[gnu::noinline]] void reserve(size_t capacity) {
    const size_t count = size();
    if (capacity > items_.size()) items_.resize(capacity);
    truncate(count);
  }

 private:
  T* limit() { return std::to_address(items_.end()); }

  std::vector<T> items_;
  T* end_ = nullptr;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_SUPPORT_STACK_H_
