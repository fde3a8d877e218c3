// Which nodes a sweep visits, and in what order.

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

  // Lists every operator, and inputs and constants too if `with_leaves`.
  void ListAll(bool with_leaves);
  // Lists the nodes noted by `Touch`, and their users up to `depth` operators away, at which a
  // match may have appeared. False if there are none.
  bool ListTouched(int depth);

  // The next node to visit, or 0.
  Id Next() {
    while (next_ < entries_.size()) {
      const Entry entry = entries_[next_++];
      const Id node = IsAlive(entry) ? entry.id : SuccessorOf(entry);
      if (node == 0) continue;
      storage_[node].clear(Record::kPending);
      return node;
    }
    return 0;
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
  void Begin();
  [[gnu::always_inline]] void List(Id node) {
    Record& record = storage_[node];
    record.set(Record::kPending);
    entries_.push({node, record.generation});
  }
  Id SuccessorOf(Entry entry) const;
  void PassPlacesOn(const Committer& commit);

  Storage& storage_;
  Order order_;
  Stack<Entry> entries_;
  size_t next_ = 0;
  absl::flat_hash_map<uint64_t, Entry> successors_;
  std::vector<Committer::Erased> vacancies_;
  Stack<Entry> touched_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_AGENDA_H_
