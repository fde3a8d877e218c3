#include "lib/onnx/meanings/meanings.h"

#include <string_view>

#include "graft/onnx/onnx.h"
#include "lib/onnx/opsets.h"
#include "lib/support/strings.h"

namespace graft::onnx {

bool Has(const Edit& edit, std::string_view type) {
  return VersionOf(type, OpsetOf(edit.graph())) != 0;
}

Value StageOp(Edit& edit, std::string_view type, Values operands, Attrs attrs, Lists lists) {
  if (!Has(edit, type)) return {};
  for (const auto& [name, numbers] : lists) {
    const Move* move = FindMove(type, name);
    if (move == nullptr || OpsetOf(edit.graph()) < move->since) {
      attrs.Set(name, Attr::Ints(numbers));
      continue;
    }
    if (std::ssize(operands) <= move->operand) operands.resize(move->operand + 1);
    operands[move->operand] = Int64s(edit, numbers);
  }
  return edit.Op(Cat(kPrefix, type), operands, attrs);
}

Value Int64s(Edit& edit, const Dims& numbers) {
  return edit.Constant(Tensor::FromInts({DType::kInt64, {std::ssize(numbers)}}, numbers));
}

}  // namespace graft::onnx
