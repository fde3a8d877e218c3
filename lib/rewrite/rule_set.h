#ifndef GRAFT_LIB_REWRITE_RULE_SET_H_
#define GRAFT_LIB_REWRITE_RULE_SET_H_

#include <cstdint>
#include <vector>

#include "graft/rewrite/rule.h"
#include "lib/pattern/decision_tree.h"
#include "lib/pattern/program.h"

namespace graft {

struct RuleSet::Compiled {
  const Registry::Table* registry;
  std::vector<Rule> rules;  // In listed order.
  // These two are in the order in which rules are tried, and so are the tree's candidates.
  std::vector<internal::ProgramPtr> programs;
  std::vector<uint32_t> rule_of_program;
  internal::DecisionTree tree;
  int depth;  // Of the deepest pattern.
};

}  // namespace graft

#endif  // GRAFT_LIB_REWRITE_RULE_SET_H_
