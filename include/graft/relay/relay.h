// The Relay dialect: its operators, and the text that Apache TVM 0.7 to 0.19 prints.
// docs/relay.md is its reference.
//
// Operators and attributes keep their names. A function is a graph, run by the operator "call"
// (attribute "callee") or "if" ("then_branch", "else_branch"); what it captured becomes operands.
// Tuples become several operands, results, inputs or outputs, and comments become spans.
// Attributes whose keys start with "graft." hold what it takes to print all that back.
//
// Text often lacks types and the data of constants. Such types are unknown, and such constants
// opaque. Data types, references and functions used as values are refused where @main reaches them.

#ifndef GRAFT_RELAY_RELAY_H_
#define GRAFT_RELAY_RELAY_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/module.h"
#include "graft/ir/op.h"
#include "graft/rewrite/partition.h"

#pragma GCC visibility push(default)
namespace graft::relay {

inline constexpr std::string_view kDialect = "relay";

// With their meanings.
absl::Status RegisterOps(Registry& registry);

// Whether `text` starts like Relay text.
bool IsModel(std::string_view text);

// Removes each comment with the blanks before it, and changes nothing else. It takes any text, even
// one that is cut off. Strings and the metadata section stay as they are.
std::string StripComments(std::string_view text);

struct ReadOptions {
  // The content of a TVM parameter file. The parameters of @main that it names become constants.
  std::optional<std::span<const std::byte>> params = std::nullopt;
  // Hears of functions that were left out.
  std::function<void(const std::string&)> warn = nullptr;
};

// Reads a module, a function or an expression. Errors give the line, the column and an excerpt.
// The module refers to neither `text` nor the parameter file.
absl::StatusOr<Module> Read(const Registry& registry, std::string_view text,
                            const ReadOptions& options = {});

struct WriteOptions {
  // `span=` comments.
  bool spans = true;
  // `ty=` comments everywhere. Without this, they stand only where a type cannot be inferred.
  bool types = false;
};

// A module that TVM reads, provided that no constant is opaque. Names are changed where it must.
absl::StatusOr<std::string> Write(const Module& module, const WriteOptions& options = {});

// For `PartitionOptions::call`: an inline function with the attribute `Composite`, as in TVM.
CallBuilder CompositeCall();

}  // namespace graft::relay
#pragma GCC visibility pop

#endif  // GRAFT_RELAY_RELAY_H_
