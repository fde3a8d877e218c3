// Rules, and sets of them compiled into one decision tree.

#ifndef GRAFT_REWRITE_RULE_H_
#define GRAFT_REWRITE_RULE_H_

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/op.h"
#include "graft/pattern/match.h"
#include "graft/pattern/pattern.h"
#include "graft/rewrite/edit.h"
#include "graft/rewrite/outcome.h"

#pragma GCC visibility push(default)
namespace graft {

// Stages an edit for a match. It may read and edit beyond the match. An exception passes through
// the rewriter and leaves the graph as it was before the call.
using Callback = std::function<Outcome(const Match& match, Edit& edit)>;

struct RuleOptions {
  // What an accept means unless it says otherwise.
  Exactness exactness = Exactness::kExact;
  // At each node, higher priorities are tried first, and equal ones in listed order.
  int priority = 0;
  // A promise that the callback and the pattern's tests decide by the match alone: by what it binds
  // and the covered nodes' operands, with their types, data and attributes and whether they are
  // outputs. Not by other uses, other nodes or state, unless the callback first asks its edit for
  // the graph or the context. Where such a rule has said no, it is asked again only after a change
  // there, while any other is asked after every change.
  bool is_local = false;
};

class Rule {
 public:
  Rule(std::string name, Pattern pattern, Callback callback, RuleOptions options = {})
      : name_(std::move(name)),
        pattern_(std::move(pattern)),
        callback_(std::move(callback)),
        options_(options) {}

  const std::string& name() const { return name_; }
  const Pattern& pattern() const { return pattern_; }
  const Callback& callback() const { return callback_; }
  const RuleOptions& options() const { return options_; }

 private:
  std::string name_;
  Pattern pattern_;
  Callback callback_;
  RuleOptions options_;
};

// Immutable and cheap to copy. One set serves many threads, a graph each.
class RuleSet {
 public:
  // Refuses unknown operators, wrong arities and names that are used twice.
  static absl::StatusOr<RuleSet> Compile(const Registry& registry, std::vector<Rule> rules);

  // In listed order.
  std::span<const Rule> rules() const;

  struct Compiled;  // Internal.
  const Compiled& compiled() const { return *compiled_; }

 private:
  explicit RuleSet(std::shared_ptr<const Compiled> compiled) : compiled_(std::move(compiled)) {}

  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_REWRITE_RULE_H_
