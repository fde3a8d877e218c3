// The containers behind a graph. All hand out 32-bit ids.

#ifndef GRAFT_LIB_IR_ARENA_H_
#define GRAFT_LIB_IR_ARENA_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <new>
#include <type_traits>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace graft::internal {

// An array that doubles while it is small, and then grows by a sixteenth. `realloc` moves large
// blocks by remapping them, which makes such steps affordable, so a graph wastes little memory.
template <typename T>
class Arena {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Arena() = default;
  Arena(const Arena& other) {
    Extend(other.size_);
    std::copy_n(other.items_, size_, items_);
  }
  Arena& operator=(const Arena&) = delete;
  ~Arena() { std::free(items_); }

  uint32_t size() const { return size_; }
  T& operator[](uint32_t id) { return items_[id]; }
  const T& operator[](uint32_t id) const { return items_[id]; }

  // These give the id of the first new item. References do not survive them.
  [[gnu::always_inline]] uint32_t Append(const T& item) {
    const uint32_t id = Extend(1);
    items_[id] = item;
    return id;
  }
  // The items may hold anything.
  [[gnu::always_inline]] uint32_t Extend(uint32_t count) {
    if (size_t{size_} + count > capacity_) [[unlikely]]
      Grow(size_t{size_} + count);
    size_ += count;
    return size_ - count;
  }
  // Makes room for this many more.
  void Reserve(size_t count) {
    if (size_ + count > capacity_) Reallocate(size_ + count);
  }

 private:
  [[gnu::noinline]] void Grow(size_t needed) {
    constexpr size_t kSmall = (size_t{1} << 21U) / sizeof(T);
    Reallocate(needed + std::max(std::min(needed, kSmall), needed / 16) + 6);
  }
  void Reallocate(size_t capacity) {
    void* items =
        capacity < (size_t{1} << 31U) ? std::realloc(items_, capacity * sizeof(T)) : nullptr;
#if __cpp_exceptions
    if (items == nullptr) throw std::bad_alloc();
#else
    if (items == nullptr) std::abort();
#endif
    items_ = static_cast<T*>(items);
    capacity_ = capacity;
  }

  T* items_ = nullptr;
  uint32_t size_ = 0;
  size_t capacity_ = 0;
};

// A table whose items keep their addresses, and whose freed slots are used again. Id 0 is the
// default `T`.
template <typename T, uint32_t kBlock>
class Slots {
 public:
  Slots() { Add(); }
  Slots(const Slots& other) : free_(other.free_), size_(other.size_) {
    for (const auto& block : other.blocks_) blocks_.push_back(std::make_unique<Block>(*block));
  }
  Slots& operator=(const Slots&) = delete;
  ~Slots() = default;

  T& operator[](uint32_t id) { return (*blocks_[id / kBlock])[id % kBlock]; }
  const T& operator[](uint32_t id) const { return (*blocks_[id / kBlock])[id % kBlock]; }

  [[gnu::always_inline]] uint32_t Add() {
    if (free_.empty()) {
      if (size_ % kBlock == 0) [[unlikely]]
        AddBlock();
      return size_++;
    }
    const uint32_t id = free_.back();
    free_.pop_back();
    return id;
  }
  void Free(uint32_t id) {
    (*this)[id] = T();
    free_.push_back(id);
  }

 private:
  using Block = std::array<T, kBlock>;

  [[gnu::noinline]] void AddBlock() { blocks_.push_back(std::make_unique<Block>()); }

  std::vector<std::unique_ptr<Block>> blocks_;
  std::vector<uint32_t> free_;
  uint32_t size_ = 0;
};

// Stores each distinct `T` once, at a fixed address. Id 0 is the default `T`.
template <typename T, typename Hash, typename Equal = std::equal_to<>>
class Pool {
 public:
  Pool() { InternByHash(T()); }

  const T& operator[](uint32_t id) const { return *items_[id]; }

  // Equal items tend to come in a row, and comparing is cheaper than hashing.
  [[gnu::always_inline]] uint32_t Intern(const T& item) {
    return Equal()(*items_[latest_], item) ? latest_ : latest_ = InternByHash(item);
  }

 private:
  [[gnu::noinline]] uint32_t InternByHash(const T& item) {
    if (const auto found = ids_.find(&item); found != ids_.end()) return found->second;
    const auto id = static_cast<uint32_t>(items_.size());
    ids_.emplace(items_.emplace_back(std::make_shared<const T>(item)).get(), id);
    return id;
  }

  struct HashPointee {
    size_t operator()(const T* item) const { return Hash()(*item); }
  };
  struct EqualPointees {
    bool operator()(const T* a, const T* b) const { return *a == *b; }
  };

  std::vector<std::shared_ptr<const T>> items_;
  absl::flat_hash_map<const T*, uint32_t, HashPointee, EqualPointees> ids_;
  uint32_t latest_ = 0;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_IR_ARENA_H_
