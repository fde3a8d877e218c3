// How the text form spells numbers, names and tensors.

#ifndef GRAFT_LIB_IR_SPELLING_H_
#define GRAFT_LIB_IR_SPELLING_H_

#include <string>
#include <string_view>

#include "graft/ir/tensor.h"

#pragma GCC visibility push(default)
namespace graft::internal {

// The fewest digits that read back as the same number.
std::string Shortest(float number);
std::string Shortest(double number);

// In double quotes, with everything but printable ASCII escaped.
std::string Quoted(std::string_view text);

bool IsWordCharacter(char c);
// The text itself if it is a word that does not start with a digit, and otherwise quoted.
std::string WordOrQuoted(std::string_view text);

// What stands for many elements. A brief tensor does not read back.
enum class Detail : uint8_t { kWhole, kChecksum, kBrief };

// The type and the elements.
std::string SpellTensor(const Tensor& tensor, Detail detail);

}  // namespace graft::internal
#pragma GCC visibility pop

#endif  // GRAFT_LIB_IR_SPELLING_H_
