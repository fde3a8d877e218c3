// Early returns for functions that give an `absl::Status`, an `absl::StatusOr` or an `Outcome`.

#ifndef GRAFT_IR_STATUS_H_
#define GRAFT_IR_STATUS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define GRAFT_RETURN_IF_ERROR(expression)                                          \
  do {                                                                             \
    if (absl::Status graft_status = (expression); !graft_status.ok()) [[unlikely]] \
      return graft_status;                                                         \
  } while (false)

// GRAFT_ASSIGN_OR_RETURN(const Node sum, graph.AddNode("add", {x, y}));
#define GRAFT_ASSIGN_OR_RETURN(target, ...) \
  GRAFT_INTERNAL_ASSIGN(GRAFT_INTERNAL_JOIN(graft_result_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define GRAFT_INTERNAL_ASSIGN(result, target, ...)     \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define GRAFT_INTERNAL_JOIN(a, b) GRAFT_INTERNAL_PASTE(a, b)
#define GRAFT_INTERNAL_PASTE(a, b) a##b

#endif  // GRAFT_IR_STATUS_H_
