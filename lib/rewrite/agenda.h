// Which nodes a sweep visits, and in what order.
//
// As long as commits leave the operators ahead alone, the sweep just follows the graph's own list.
// Before any other commit, the rest of that list is copied.

#ifndef GRAFT_LIB_REWRITE_AGENDA_H_
#define GRAFT_LIB_REWRITE_AGENDA_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graft/rewrite/rewrite.h"
#include "lib/ir/storage.h"
#include "lib/rewrite/commit.h"

namespace graft::internal {

class Agenda {
 public:
  Agenda(Storage& storage, Order order) : storage_(storage), order_(order) {}
  Agenda(const Agenda&) = delete;
  Agenda& operator=(const Agenda&) = delete;
  ~Agenda();

  // Starts a sweep over every operator, and over inputs and constants too if `with_leaves`.
  void StartSweep(bool with_leaves);
  // Lists the nodes noted by `Touch`, and their users up to `depth` operators away, at which a
  // match may have appeared. False if there are none.
  bool ListTouched(int depth);

  // The next node to visit, or 0.
  [[gnu::always_inline]] Id Next() {
    if (const Id node = ahead_; node != 0) {
      ahead_ = Beyond(node);
      return node;
    }
    return NextListed();
  }

  // Must precede a commit, unless that touches only the current node and what comes before it.
  void Freeze() {
    if (ahead_ != 0) ListAhead();
  }

  // Lets the new nodes of a commit take the places of unvisited ones that it erased.
  void Succeed(const Committer& commit) {
    if (commit.created().empty()) return;
    for (const Committer::Erased& node : commit.erased()) {
      if (node.was_pending) return PassPlacesOn(commit);
    }
  }
  void Touch(const Committer& commit, Id root);

 private:
  struct Entry {
    Id id;
    uint32_t generation;
    uint64_t key() const { return (uint64_t{generation} << 32U) | id; }
  };

  bool IsAlive(Entry entry) const { return storage_[entry.id].generation == entry.generation; }
  Id Beyond(Id node) const {
    return order_ == Order::kProducersFirst ? storage_[node].next : storage_[node].prev;
  }
  void Begin();
  void ListAhead();
  void ListLeaves();
  Id NextListed();
  [[gnu::always_inline]] void List(Id node) {
    Record& record = storage_[node];
    record.set(Record::kPending);
    entries_.push({node, record.generation});
  }
  Id SuccessorOf(Entry entry) const;
  void PassPlacesOn(const Committer& commit);

  Storage& storage_;
  Order order_;
  Id ahead_ = 0;  // The next operator, while the graph's list is followed.
  Stack<Entry> entries_;
  size_t next_ = 0;
  absl::flat_hash_map<uint64_t, Entry> successors_;
  std::vector<Committer::Erased> vacancies_;
  Stack<Entry> touched_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_AGENDA_H_
