#include "generic/input_shapes.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "graft/ir/limits.h"
#include "graft/ir/status.h"

namespace graft::patterns {
namespace {

std::string Trimmed(absl::string_view text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

// Cuts at each semicolon, and at a comma that follows a closing bracket.
std::vector<std::string> SplitEntries(std::string_view text) {
  std::vector<std::string> entries(1);
  char last = 0;
  for (const char c : text) {
    if (c == ';' || (c == ',' && (last == ']' || last == ')'))) {
      entries.emplace_back();
    } else {
      entries.back() += c;
    }
    if (!absl::ascii_isspace(c)) last = c;
  }
  return entries;
}

absl::StatusOr<Shape> ParseShape(const std::string& text) {
  std::string sizes =
      absl::StrReplaceAll(text, {{"x", ","}, {"X", ","}, {"\u00d7", ","}, {"\u00a0", " "}});
  sizes = Trimmed(sizes);
  const bool is_bracketed = (sizes.starts_with('[') && sizes.ends_with(']')) ||
                            (sizes.starts_with('(') && sizes.ends_with(')'));
  if (is_bracketed) {
    sizes = Trimmed(sizes.substr(1, sizes.size() - 2));
    if (sizes.empty()) return Shape();
    if (sizes.ends_with(',')) sizes.pop_back();  // Python prints (5,).
    // NumPy prints [1 224 224 3].
    if (sizes.find(',') == std::string::npos) {
      sizes = absl::StrJoin(absl::StrSplit(sizes, ' ', absl::SkipEmpty()), ",");
    }
  }
  Dims dims;
  for (const absl::string_view size : absl::StrSplit(sizes, ',')) {
    if (!absl::SimpleAtoi(size, &dims.emplace_back()) || dims.back() <= 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("\"", text, "\" is not a shape of positive sizes, such as 1,224,224,3"));
    }
  }
  Shape shape(dims);
  if (shape.rank() > kMaxRank || shape.num_elements() == kDynamic ||
      shape.num_elements() > kMaxElements) {
    return absl::InvalidArgumentError(absl::StrCat("the shape ", text, " passes the limit of ",
                                                   kMaxRank, " dimensions and ", kMaxElements,
                                                   " elements"));
  }
  return shape;
}

absl::StatusOr<std::vector<Value>> InputsNamed(const Module& module, const std::string& name) {
  std::vector<Value> found;
  std::vector<std::string> names;
  for (int i = 0; i < module.num_graphs(); ++i) {
    if (!module.is_exported(module.graph(i))) continue;
    for (const Value input : module.graph(i).inputs()) {
      if (input.name() == name) found.push_back(input);
      names.emplace_back(input.name());
    }
  }
  if (!found.empty()) return found;
  return absl::InvalidArgumentError(absl::StrCat(
      "no input is named \"", name, "\"; the inputs are \"", absl::StrJoin(names, "\", \""), "\""));
}

absl::StatusOr<std::vector<Value>> InputAt(const Module& module, int position) {
  const int count = module.num_graphs() == 0 ? 0 : module.graph(0).num_inputs();
  if (position < count) return std::vector<Value>{module.graph(0).input(position)};
  return absl::InvalidArgumentError(
      absl::StrCat("there are more shapes than inputs, of which the model has ", count));
}

}  // namespace

absl::StatusOr<absl::flat_hash_map<Value, Shape>> ParseInputShapes(const Module& module,
                                                                   std::string_view text) {
  absl::flat_hash_map<Value, Shape> shapes;
  int position = -1;
  for (const std::string& entry : SplitEntries(text)) {
    ++position;
    if (Trimmed(entry).empty()) continue;
    const size_t equals = entry.rfind('=');
    const bool is_named = equals != std::string::npos;
    GRAFT_ASSIGN_OR_RETURN(const Shape shape,
                           ParseShape(Trimmed(entry.substr(is_named ? equals + 1 : 0))));
    GRAFT_ASSIGN_OR_RETURN(const std::vector<Value> inputs,
                           is_named ? InputsNamed(module, Trimmed(entry.substr(0, equals)))
                                    : InputAt(module, position));
    for (const Value input : inputs) {
      if (input.shape().has_rank() && input.rank() != shape.rank()) {
        return absl::InvalidArgumentError(
            absl::StrCat("input ", Label(input), " has the shape ", ToString(input.shape()),
                         ", whose rank is not that of ", ToString(shape)));
      }
      if (!shapes.try_emplace(input, shape).second) {
        return absl::InvalidArgumentError(
            absl::StrCat("input ", Label(input), " is given two shapes"));
      }
    }
  }
  return shapes;
}

}  // namespace graft::patterns
