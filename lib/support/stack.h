#ifndef GRAFT_LIB_SUPPORT_STACK_H_
#define GRAFT_LIB_SUPPORT_STACK_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace graft::internal {

// A vector of plain records for the rewriter's inner loops. Unlike `std::vector::push_back`, its
// `push` is small enough that compilers always inline it and build the record in place.
template <typename T>
class Stack {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  bool empty() const { return size_ == 0; }
  uint32_t size() const { return static_cast<uint32_t>(size_); }
  T& operator[](size_t index) { return items_[index]; }
  const T& operator[](size_t index) const { return items_[index]; }
  T& back() { return items_[size_ - 1]; }
  T* begin() { return items_.data(); }
  T* end() { return items_.data() + size_; }
  const T* begin() const { return items_.data(); }
  const T* end() const { return items_.data() + size_; }

  [[gnu::always_inline]] void push(T item) {
    if (size_ == capacity_) [[unlikely]]
      reserve((2 * capacity_) + 16);
    items_[size_++] = item;
  }
  T pop() { return items_[--size_]; }
  void truncate(size_t size) { size_ = size; }
  void clear() { size_ = 0; }
  [[gnu::noinline]] void reserve(size_t capacity) {
    if (capacity > capacity_) items_.resize(capacity_ = capacity);
  }

 private:
  std::vector<T> items_;
  // Wider than the ids in records, so that storing one cannot alias these.
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_SUPPORT_STACK_H_
