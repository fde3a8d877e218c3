// Lets a built-in dialect list its meanings as a table.

#ifndef GRAFT_LIB_MEANING_DEFINITIONS_H_
#define GRAFT_LIB_MEANING_DEFINITIONS_H_

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "graft/meaning/meanings.h"
#include "lib/support/strings.h"

#pragma GCC visibility push(default)
namespace graft::internal {

class Definitions {
 public:
  // `is_understood`, if given, must hold of a node before any reader sees it.
  Definitions(Registry& registry, std::string_view dialect, std::string_view prefix = {},
              bool (*is_understood)(Node) = nullptr)
      : registry_(registry), dialect_(dialect), prefix_(prefix), is_understood_(is_understood) {}

  const Registry& registry() const { return registry_; }
  // The first error.
  const absl::Status& status() const { return status_; }

  // Spaces separate the names of `ops`, which lack the prefix.
  template <typename M>
  void Add(std::string_view ops, Meaning<M> meaning) {
    for (const absl::string_view op : absl::StrSplit(ToAbsl(ops), ' ', absl::SkipEmpty())) {
      meaning.ops.emplace_back(prefix_).append(ToStd(op));
    }
    if (is_understood_ != nullptr && meaning.read) {
      meaning.read = [read = std::move(meaning.read), test = is_understood_](Node node) {
        return test(node) ? read(node) : std::nullopt;
      };
    }
    status_.Update(Define(registry_, dialect_, std::move(meaning)));
  }

 private:
  Registry& registry_;
  std::string_view dialect_;
  std::string_view prefix_;
  bool (*is_understood_)(Node);
  absl::Status status_;
};

// Spaces separate the names of `ops`, which lack the dialect's prefix.
struct SketchRow {
  std::string_view ops;
  void (*sketch)(Sketch&);
};
// Runs the row that has `op`, if there is one.
void SketchByRow(std::span<const SketchRow> rows, std::string_view op, Sketch& sketch);

// Nothing if a size is not known.
std::optional<Tile> BroadcastOf(Value x, const Shape& to);
std::optional<Tile> ReadBroadcast(Node node);
// For an operator with Trait::kReshapes.
std::optional<Reshape> ReadReshape(Node node);
// For an operator whose result's type says what it casts to.
std::optional<Cast> ReadCast(Node node);
// By operand 1, if that is a constant with every index in range.
std::optional<Gather> ReadGather(Node node, int64_t axis, bool has_tuples);
// As Python slices an axis of known size, forward. Nothing if that leaves nothing.
std::optional<Range> RangeBetween(int64_t extent, int64_t begin, int64_t end, int64_t step);

}  // namespace graft::internal
#pragma GCC visibility pop

#endif  // GRAFT_LIB_MEANING_DEFINITIONS_H_
