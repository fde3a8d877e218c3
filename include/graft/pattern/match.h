// A match: what each part of a pattern is bound to.
//
// A match can be copied and kept for as long as its graph lives. After the graph has changed, it is
// looked up again whenever it is read, and gives the values that have taken the places of erased
// ones. If the pattern no longer fits there, the match is stale.
//
// Reading a stale match, or asking for a handle that is not part of the pattern, fails the edit or
// the run in which it happens.

#ifndef GRAFT_PATTERN_MATCH_H_
#define GRAFT_PATTERN_MATCH_H_

#include <memory>
#include <optional>
#include <vector>

#include "graft/ir/node.h"
#include "graft/pattern/pattern.h"

#pragma GCC visibility push(default)
namespace graft {

namespace internal {
struct Bindings;
class Search;
class Snapshot;
}  // namespace internal

class Match {
 public:
  Match(const Match& other);
  Match(Match&& other) noexcept = default;
  Match& operator=(const Match& other);
  Match& operator=(Match&& other) noexcept = default;
  ~Match() = default;

  // False if the match is stale.
  bool is_alive() const;
  Node root() const;

  // A handle that took no part in the match, as in an alternative not taken, gives a null result.
  Value operator[](const Pattern& pattern) const;
  Node operator[](const NodePattern& pattern) const;
  ConstantValue operator[](const ConstantPattern& pattern) const;
  std::vector<Value> operator[](const ListPattern& pattern) const;
  template <typename P>
  auto operator[](const MaybePattern<P>& pattern) const {
    const bool present = static_cast<bool>((*this)[static_cast<const Pattern&>(pattern)]);
    return present ? std::optional((*this)[pattern.present()]) : std::nullopt;
  }

  // For the patterns of extract.h.
  template <typename P>
    requires requires(Value value) { P::Extract(value); }
  auto operator[](const P& pattern) const {
    using Result = decltype(P::Extract(Value()));
    const Value value = (*this)[static_cast<const Pattern&>(pattern)];
    return (value ? P::Extract(value) : Result()).value_or(typename Result::value_type());
  }

  // Whether the handle took part. It need not be part of the pattern.
  bool has(const Pattern& pattern) const;
  // Everything that a handle inside `variadic`, or the path of `dominates`, was bound to.
  std::vector<Value> all(const Pattern& pattern) const;
  // The nodes bound by operator patterns, in the order in which they run.
  std::vector<Node> covered() const;

 private:
  friend class internal::Search;
  Match() = default;

  const internal::Bindings* bindings_ = nullptr;
  // Set for a match that outlasts the search which found it.
  std::shared_ptr<const internal::Snapshot> kept_;
};

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_PATTERN_MATCH_H_
