// The attributes of a node, from their messages and back.

#ifndef GRAFT_LIB_ONNX_ATTRIBUTES_H_
#define GRAFT_LIB_ONNX_ATTRIBUTES_H_

#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/attr.h"
#include "graft/ir/node.h"
#include "lib/onnx/tensor_reader.h"
#include "lib/onnx/tensor_writer.h"
#include "lib/onnx/wire.h"

namespace graft::onnx {

struct Attribute {
  // None for what stays a message: types, sparse tensors, lists of named tensors, and empty lists
  // of anything but integers.
  Attr value;
  // The other fields of the message, and those of a tensor that is its value.
  std::string rest;
  Attrs annotations;
};

// `graphs` stand for those in the message.
absl::StatusOr<Attribute> ReadAttribute(std::string_view message, std::span<const GraphRef> graphs,
                                        TensorReader& tensors);

using GraphWriting = absl::FunctionRef<absl::StatusOr<Message>(GraphRef)>;

// Adds those of `node` to its message, as they were spelled where that is known.
absl::Status WriteAttributes(Node node, TensorWriter& tensors, GraphWriting write_graph,
                             Message& message);

// Of an attribute that holds one tensor, or one sparse tensor.
Message TensorAttribute(std::string_view name, const Message& tensor, bool is_sparse);

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_ATTRIBUTES_H_
