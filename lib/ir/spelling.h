// How the text form spells numbers, names and tensors.

#ifndef GRAFT_LIB_IR_SPELLING_H_
#define GRAFT_LIB_IR_SPELLING_H_

#include <string>
#include <string_view>

#include "graft/ir/tensor.h"

namespace graft::internal {

// The fewest digits that read back as the same number.
std::string Shortest(float number);
std::string Shortest(double number);

// In double quotes, with everything but printable ASCII escaped.
std::string Quoted(std::string_view text);

bool IsWordCharacter(char c);
// The text itself if it is a word that does not start with a digit, and otherwise quoted.
std::string WordOrQuoted(std::string_view text);

// The type and the elements. With `brief`, only the first few, which does not read back.
std::string SpellTensor(const Tensor& tensor, bool brief = false);

}  // namespace graft::internal

#endif  // GRAFT_LIB_IR_SPELLING_H_
