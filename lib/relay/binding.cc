#include "lib/relay/binding.h"

#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "graft/ir/status.h"
#include "lib/relay/ndarray.h"
#include "lib/relay/nesting.h"
#include "lib/relay/spelling.h"
#include "lib/support/strings.h"

namespace graft::relay {
namespace {

// A weight's name as it stands in the file, in TVM's text, and in text written here.
std::string AsSaved(std::string_view name) { return std::string(name); }
std::string AsTvmPrints(std::string_view name) {
  return Cat(!name.empty() && absl::ascii_isalpha(name[0]) ? "" : "v", name);
}

}  // namespace

absl::StatusOr<Bindings> Bind(const Expr& function, std::span<const std::byte> file) {
  GRAFT_ASSIGN_OR_RETURN(const std::vector<Parameter> weights, ReadParameters(file));
  absl::flat_hash_map<std::string_view, const Expr*, StringHash> parameters;
  for (const Expr* parameter : function.operands) parameters[parameter->name] = parameter;

  Bindings bindings;
  absl::flat_hash_set<const Parameter*> used;
  for (const auto spell : {AsSaved, AsTvmPrints, ValidName}) {
    for (const Parameter& weight : weights) {
      const auto found = parameters.find(spell(weight.name));
      if (found == parameters.end() || used.contains(&weight)) continue;
      const Expr& parameter = *found->second;
      if (!bindings.emplace(&parameter, weight.tensor).second) {
        return Invalid("several weights could be %", parameter.name, ", among them ", weight.name);
      }
      used.insert(&weight);
      const std::optional<NestedType>& type = parameter.type;
      if (type && (type->nesting != kLeaf || !Unify(type->leaves[0], weight.tensor.type()))) {
        return Invalid(weight.name, " is ", ToString(weight.tensor.type()), ", but %",
                       parameter.name, " is ",
                       type->nesting == kLeaf ? ToString(type->leaves[0]) : "a tuple");
      }
    }
  }
  if (bindings.empty() && !weights.empty()) {
    return Invalid("none of its ", weights.size(), " names, such as ", weights[0].name,
                   ", is a parameter of @", function.name);
  }
  return bindings;
}

}  // namespace graft::relay
