// How Relay spells types, numbers and names.

#ifndef GRAFT_LIB_RELAY_SPELLING_H_
#define GRAFT_LIB_RELAY_SPELLING_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "graft/ir/tensor.h"
#include "graft/ir/type.h"

namespace graft::relay {

std::optional<DType> ParseElementType(std::string_view name);
// Empty for a type that Relay lacks.
std::string_view ElementTypeName(DType dtype);

// Whether element type and rank are known, without which Relay cannot spell a type.
bool IsSpellable(const Type& type);
// Every leaf must be spellable.
std::string SpellType(std::string_view nesting, std::span<const Type> leaves);

// Nothing unless TVM reads the literal back as exactly this constant.
std::optional<std::string> SpellLiteral(const Tensor& tensor);
// The value of an attribute.
std::string SpellDouble(double number);
std::string SpellString(std::string_view text);

// The nearest name that TVM's parser takes.
std::string ValidName(std::string_view name);

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_SPELLING_H_
