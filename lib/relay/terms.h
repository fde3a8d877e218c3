// The parts of the grammar that hold no expression: types, literals, attributes and comments.

#ifndef GRAFT_LIB_RELAY_TERMS_H_
#define GRAFT_LIB_RELAY_TERMS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "graft/ir/attr.h"
#include "graft/ir/node.h"
#include "graft/ir/tensor.h"
#include "lib/relay/cursor.h"
#include "lib/relay/metadata.h"
#include "lib/relay/syntax.h"

namespace graft::relay {

// Between the places where a span begins and ends, if they differ.
inline constexpr std::string_view kSpanSeparator = " .. ";

MetaRef ParseMetaRef(Cursor& cursor);
// Nothing for a type that is not yet inferred.
std::optional<NestedType> ParseType(Cursor& cursor);

bool AtLiteral(const Cursor& cursor);
// The comment after a literal without a suffix may give its type.
Tensor ParseLiteral(Cursor& cursor);

// Whether `key=` comes next.
bool AtAttribute(const Cursor& cursor);
void ParseAttribute(Cursor& cursor, Metadata& metadata, Attrs& attrs);
// Everything up to the next comma or closing bracket that is not inside other brackets.
std::string ParseVerbatim(Cursor& cursor);

// What the comments before the next token say about the expression before them.
struct Remarks {
  std::optional<NestedType> type;
  Span span;
};
// With `free_form`, any other comment is a span's name, as in TVM 0.8.
Remarks ParseRemarks(const Cursor& cursor, bool free_form);

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_TERMS_H_
