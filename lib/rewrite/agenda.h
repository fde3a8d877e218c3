// Which nodes a sweep visits, and in what order.
//
// As long as commits leave the operators ahead alone, a whole sweep just follows the graph's own
// list. Before a commit does anything else, the rest of that list is copied.

#ifndef GRAFT_LIB_REWRITE_AGENDA_H_
#define GRAFT_LIB_REWRITE_AGENDA_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graft/rewrite/rewrite.h"
#include "lib/ir/storage.h"
#include "lib/rewrite/draft.h"

namespace graft::internal {

// A node that a commit erased.
struct Erased {
  Id id;
  uint32_t generation;
  OpId op;
  bool was_pending;
};

class Agenda {
 public:
  explicit Agenda(Storage& storage, Order order = Order::kProducersFirst)
      : storage_(storage),
        order_(order),
        beyond_(order == Order::kProducersFirst ? &Record::next : &Record::prev) {}
  Agenda(const Agenda&) = delete;
  Agenda& operator=(const Agenda&) = delete;
  ~Agenda();

  // Starts a sweep over all operators, all inputs and constants, or both.
  void StartWhole(bool with_operators, bool with_leaves);
  // Starts one over the live ones among these nodes, which may come twice. False if there are none.
  bool StartPartial(std::span<const Stamp> nodes);

  // The next node to visit, or 0. It passes over nodes that are not `wanted`.
  [[gnu::always_inline]] Id Next(auto wanted) {
    for (Id node = ahead_; node != 0;) {
      const Record& record = storage_[node];
      const Id beyond = record.*beyond_;
      if (wanted(record)) {
        ahead_ = beyond;
        return node;
      }
      node = beyond;
    }
    ahead_ = 0;
    Id node = NextListed();
    while (node != 0 && !wanted(storage_[node])) node = NextListed();
    return node;
  }

  // Whether the sweep has come to this node, and is sure to come to all that is computed from it.
  [[gnu::always_inline]] bool HasJustPassed(const Record& node) const {
    return ahead_ != 0 && node.next == ahead_ && order_ == Order::kProducersFirst;
  }
  // Whether the sweep is sure to come to this node, and to all that is computed from it.
  [[gnu::always_inline]] bool WillReach(Id node) const {
    return ahead_ != 0 && order_ == Order::kProducersFirst &&
           storage_[node].order >= storage_[ahead_].order;
  }
  // Must precede a change to this node, or to those from which it is computed.
  [[gnu::always_inline]] void Protect(Id node) {
    if (ahead_ != 0 && (order_ != Order::kProducersFirst ||
                        storage_[node].order >= storage_[ahead_].order)) [[unlikely]] {
      ListAhead();
    }
  }
  // Must precede a change to any other place.
  void ProtectAll() {
    if (ahead_ != 0) ListAhead();
  }

  // Lets the new nodes of a commit take the places of unvisited ones that it erased.
  void Succeed(std::span<const Draft::NewNode> created, std::span<const Erased> erased) {
    if (next_ == entries_.size() || created.empty()) return;
    for (const Erased& node : erased) {
      if (node.was_pending) return PassPlacesOn(created, erased);
    }
  }

 private:
  static uint64_t KeyOf(Stamp node) { return (uint64_t{node.generation} << 32U) | node.id; }

  void Begin();
  void ListAhead();
  void ListLeaves();
  Id NextListed();
  [[gnu::always_inline]] void List(Id node) {
    storage_[node].set(Record::kPending);
    entries_.push(storage_.StampOf(node));
  }
  Id SuccessorOf(Stamp entry) const;
  void PassPlacesOn(std::span<const Draft::NewNode> created, std::span<const Erased> erased);

  Storage& storage_;
  Order order_;
  Id Record::* beyond_;
  Id ahead_ = 0;  // The next operator, while the graph's list is followed.
  Stack<Stamp> entries_;
  size_t next_ = 0;
  absl::flat_hash_map<uint64_t, Stamp> successors_;
  std::vector<Erased> vacancies_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_AGENDA_H_
