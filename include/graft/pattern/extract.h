// Patterns that hand the callback what a function makes of their value.
//
//   auto axes = extract<IntsOf>(is_constant(), "a list of integers");
//   ... const Dims list = match[axes];

#ifndef GRAFT_PATTERN_EXTRACT_H_
#define GRAFT_PATTERN_EXTRACT_H_

#include <concepts>
#include <string>
#include <utility>

#include "graft/ir/node.h"
#include "graft/pattern/pattern.h"

#pragma GCC visibility push(default)
namespace graft {

// `Extractor` takes a `Value` or a `Node`, and gives a `std::optional`. `match[pattern]` gives its
// content, or an empty one if the pattern took no part in the match.
template <auto Extractor>
class ExtractPattern : public PatternMethods<ExtractPattern<Extractor>> {
 public:
  using PatternMethods<ExtractPattern>::PatternMethods;

  // The same handle, for looking up what it is bound to.
  NodePattern node() const { return NodePattern(this->term()); }
  ValuePattern value() const { return ValuePattern(this->term()); }

  static auto Extract(Value value) {
    if constexpr (std::invocable<decltype(Extractor), Value>) {
      return Extractor(value);
    } else {
      return Extractor(value.node());
    }
  }
};

// Matches `pattern` where the extractor delivers. `what` completes "it is not ...".
template <auto Extractor>
ExtractPattern<Extractor> extract(const Pattern& pattern, std::string what) {
  using Result = ExtractPattern<Extractor>;
  const auto delivers = [](Value value) { return Result::Extract(value).has_value(); };
  return Result(internal::Where(pattern, std::move(what), delivers).term());
}

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_PATTERN_EXTRACT_H_
