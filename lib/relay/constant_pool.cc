#include "lib/relay/constant_pool.h"

#include <algorithm>
#include <optional>

#include "graft/ir/status.h"
#include "lib/relay/conventions.h"
#include "lib/relay/metadata.h"
#include "lib/relay/spelling.h"

namespace graft::relay {

ConstantPool::ConstantPool(const Module& module) : module_(module) {
  for (int i = 0; i < module.num_graphs(); ++i) {
    const Graph& graph = module.graph(i);
    for (const ConstantValue constant : graph.constants()) {
      constants_[constant].tensor = constant.tensor();
      Reserve(constant.tensor());
    }
    for (const auto& [key, attr] : graph.attrs()) Reserve(attr);
    for (const Node node : graph.operators()) {
      for (const auto& [key, attr] : node.attrs()) Reserve(attr);
    }
  }
}

// NOLINTNEXTLINE(misc-no-recursion): lists nest as deep as a reader's limit allows.
void ConstantPool::Reserve(const Attr& attr) {
  if (IsVerbatim(attr)) reserved_.emplace(attr.as_tensor().label());
  if (attr.kind() != Attr::Kind::kList) return;
  for (const Attr& item : attr.as_list()) Reserve(item);
}

std::string ConstantPool::Spell(Value constant) {
  std::optional<std::string> literal = SpellLiteral(constants_[constant].tensor);
  return literal ? *std::move(literal) : Refer(constant);
}

std::string ConstantPool::Refer(Value constant) {
  Entry& entry = constants_[constant];
  if (entry.reference.empty()) entry.reference = Refer(entry.tensor);
  return entry.reference;
}

std::string ConstantPool::Refer(const Tensor& tensor) {
  if (tensor.is_opaque()) return std::string(tensor.label());
  while (true) {
    std::string reference = ToString(MetaRef{std::string(kConstantKey), std::ssize(tensors_)});
    tensors_.emplace_back();
    if (reserved_.contains(reference)) continue;
    tensors_.back() = tensor;
    return reference;
  }
}

absl::StatusOr<std::string> ConstantPool::MetadataSection() const {
  const std::string_view kept = module_.attrs()[kKeptMetadata].as_string();
  if (tensors_.empty()) return std::string(kept);
  size_t error_offset = 0;
  GRAFT_ASSIGN_OR_RETURN(Metadata metadata,
                         kept.empty() ? Metadata() : Metadata::Parse(kept, error_offset));
  GRAFT_RETURN_IF_ERROR(metadata.AddConstants(tensors_));
  return metadata.ToJson();
}

}  // namespace graft::relay
