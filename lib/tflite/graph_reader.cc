#include "lib/tflite/graph_reader.h"

#include <limits>
#include <optional>
#include <utility>

#include "graft/ir/status.h"
#include "graft/tflite/tflite.h"
#include "lib/ir/verify.h"
#include "lib/support/strings.h"
#include "lib/tflite/builtins.h"
#include "lib/tflite/keys.h"
#include "lib/tflite/tensor_reader.h"

namespace graft::tflite {
namespace {

class GraphReader {
 public:
  GraphReader(InputFile& file, std::span<const Opcode> opcodes, GraphContext context, Graph& graph)
      : file_(file),
        opcodes_(opcodes),
        context_(std::move(context)),
        subgraph_(*file.model().subgraphs()->Get(context_.index)),
        span_(Span::At({Cat("subgraph ", context_.index)})),
        graph_(graph),
        values_(Items(subgraph_.tensors()).size()),
        is_claimed_(values_.size()) {}

  absl::Status Run() {
    graph_.set_name(std::string(Text(subgraph_.name())));
    graph_.Reserve(std::ssize(values_), 2 * std::ssize(values_));
    for (const int32_t index : Items(subgraph_.inputs())) {
      GRAFT_RETURN_IF_ERROR(About(index, ReadInput(index)));
    }
    int position = 0;
    for (const schema::Operator* op : Items(subgraph_.operators())) {
      const absl::Status status = ReadOperator(*op, position);
      if (!status.ok()) return Within(status, "operator ", position);
      ++position;
    }
    for (const int32_t index : Items(subgraph_.outputs())) {
      GRAFT_RETURN_IF_ERROR(About(index, ReadOutput(index)));
    }
    if (subgraph_.debug_metadata_index() >= 0) {
      graph_.attrs().Set(key::kDebugIndex, subgraph_.debug_metadata_index());
    }
    if (has_debug_indices_ || graph_.attrs().Find(key::kControlEdges) != nullptr) {
      graph_.attrs().Set(key::kOrigin, span_.first.name);
    }
    return absl::OkStatus();
  }

 private:
  bool Exists(int32_t index) const { return index >= 0 && index < std::ssize(values_); }
  const schema::Tensor& Table(int32_t index) const { return *subgraph_.tensors()->Get(index); }
  std::string_view Name(int32_t index) const { return Text(Table(index).name()); }

  absl::Status Check(int32_t index) const {
    return Exists(index) ? absl::OkStatus() : Invalid("there is no such tensor");
  }

  absl::Status About(int32_t index, const absl::Status& status) const {
    if (status.ok()) return status;
    const bool has_name = Exists(index) && !Name(index).empty();
    return Within(status, "tensor ", index,
                  has_name ? Cat(" ", ToString(Attr(Name(index).substr(0, 100)))) : "");
  }

  absl::Status ReadInfo(int32_t index, bool is_constant, TensorInfo& info) const {
    GRAFT_RETURN_IF_ERROR(ReadTensorInfo(Table(index), is_constant, info));
    if (!context_.arena_offsets.empty() && context_.arena_offsets[index] != -1) {
      info.annotations.Set(key::kArenaOffset, context_.arena_offsets[index]);
    }
    return absl::OkStatus();
  }

  void Bind(int32_t index, Value value, const Attrs& annotations) {
    values_[index] = value;
    graph_.SetName(value, Name(index));
    if (!annotations.empty()) graph_.SetAnnotations(value, annotations);
  }

  static void TakeNames(GraphContext::Names& names, int32_t index, Attrs& annotations) {
    if (auto entry = names.extract(index))
      annotations.Set(key::kSignature, std::move(entry.mapped()));
  }

  // The constant that `bytes`, the tensor's buffer, hold. They may be more than its shape needs.
  absl::StatusOr<Tensor> ReadData(int32_t index, const Tensor& bytes, const Type& type) {
    const int64_t size = BitWidth(type.dtype()) == 0 ? bytes.num_elements() : type.byte_size();
    if (size >= 0 && size <= bytes.num_elements()) {
      Tensor tensor = file_.View(Table(index).buffer(), size, type);
      if (type.dtype() == DType::kString)
        GRAFT_RETURN_IF_ERROR(file_.Spend(type.shape().num_elements()));
      if (tensor.is_well_formed()) return tensor;
    }
    return Invalid("the ", bytes.num_elements(), " bytes of its buffer do not hold a ",
                   DTypeName(type.dtype()), ToString(type.shape()));
  }

  // For a tensor that gets its contents while the model runs.
  absl::Status ReadActivation(int32_t index, TensorInfo& info) {
    GRAFT_RETURN_IF_ERROR(Check(index));
    if (values_[index] || is_claimed_[index]) {
      return Invalid("it is defined twice, or used before it is defined");
    }
    if (IsEncoded(Table(index))) {
      return Unimplemented("only a constant can be sparse, external or quantized in blocks");
    }
    GRAFT_RETURN_IF_ERROR(ReadInfo(index, /*is_constant=*/false, info));
    if (Table(index).is_variable()) info.annotations.Set(key::kIsVariable, true);
    return absl::OkStatus();
  }

  // Nothing if the tensor's buffer has no bytes.
  absl::StatusOr<std::optional<Tensor>> BytesOf(int32_t index) const {
    GRAFT_ASSIGN_OR_RETURN(const std::optional<Tensor> bytes, file_.Buffer(Table(index).buffer()));
    return bytes && bytes->num_elements() > 0 ? bytes : std::nullopt;
  }

  absl::Status ReadInput(int32_t index) {
    TensorInfo info;
    GRAFT_RETURN_IF_ERROR(ReadActivation(index, info));
    GRAFT_ASSIGN_OR_RETURN(const std::optional<Tensor> bytes, BytesOf(index));
    if (bytes) {
      info = {};
      GRAFT_RETURN_IF_ERROR(ReadInfo(index, /*is_constant=*/true, info));
      GRAFT_ASSIGN_OR_RETURN(const Tensor value, ReadData(index, *bytes, info.type));
      // A file cannot tell an empty default from none.
      if (value.num_elements() > 0) info.annotations.Set(kDefaultValue, value);
    }
    TakeNames(context_.input_names, index, info.annotations);
    Bind(index, graph_.AddInput(info.type), info.annotations);
    return absl::OkStatus();
  }

  absl::Status ReadOutput(int32_t index) {
    GRAFT_RETURN_IF_ERROR(Need(index));
    GRAFT_RETURN_IF_ERROR(file_.Spend(Name(index).size()));
    Output output = {values_[index], std::string(Name(index))};
    TakeNames(context_.output_names, index, output.annotations);
    graph_.AddOutput(output);
    return absl::OkStatus();
  }

  // A tensor that no operator has made by the time it is needed has stored contents, or none.
  absl::Status Need(int32_t index) {
    GRAFT_RETURN_IF_ERROR(Check(index));
    if (values_[index]) return absl::OkStatus();
    if (!IsEncoded(Table(index))) return ReadPlain(index);
    GRAFT_ASSIGN_OR_RETURN(const Encoding encoding, ReadEncoding(Table(index)));
    for (const int32_t part : {encoding.scales, encoding.zero_points}) {
      if (part != kNoTensor) GRAFT_RETURN_IF_ERROR(About(part, NeedParameters(part)));
    }
    return ReadEncoded(index, encoding);
  }

  absl::Status NeedParameters(int32_t index) {
    GRAFT_RETURN_IF_ERROR(Check(index));
    GRAFT_ASSIGN_OR_RETURN(const Encoding encoding, ReadEncoding(Table(index)));
    if (encoding.attrs.Find(key::kBlockSize) != nullptr) {
      return Invalid("the parameters of a quantization cannot be quantized in blocks themselves");
    }
    if (values_[index]) return absl::OkStatus();
    return IsEncoded(Table(index)) ? ReadEncoded(index, encoding) : ReadPlain(index);
  }

  Attrs Sharing(int32_t index) const {
    const uint32_t buffer = Table(index).buffer();
    return file_.is_shared(buffer) ? Attrs{{std::string(key::kSharedBuffer), buffer}} : Attrs();
  }

  absl::Status ReadPlain(int32_t index) {
    GRAFT_ASSIGN_OR_RETURN(const std::optional<Tensor> bytes, BytesOf(index));
    TensorInfo info;
    GRAFT_RETURN_IF_ERROR(ReadInfo(index, bytes.has_value(), info));
    const bool is_variable = Table(index).is_variable();
    if (bytes) {
      if (is_variable) return Invalid("a variable cannot have data");
      GRAFT_ASSIGN_OR_RETURN(Tensor tensor, ReadData(index, *bytes, info.type));
      Bind(index, graph_.AddConstant(std::move(tensor)), info.annotations.With(Sharing(index)));
    } else if (!is_variable && info.type.shape().num_elements() == 0) {
      Bind(index, graph_.AddConstant(Tensor::Copy(info.type, {})), info.annotations);
    } else {
      const std::string_view op = is_variable ? kVariableOp : kUninitializedOp;
      Bind(index, graph_.AddNode(op, {}, {}, std::span(&info.type, 1)), info.annotations);
    }
    return absl::OkStatus();
  }

  absl::Status ReadEncoded(int32_t index, const Encoding& encoding) {
    if (Table(index).is_variable()) {
      return Unimplemented("a variable cannot be sparse, external or quantized in blocks");
    }
    GRAFT_ASSIGN_OR_RETURN(const std::optional<Tensor> bytes, file_.Buffer(Table(index).buffer()));
    TensorInfo info;
    GRAFT_RETURN_IF_ERROR(ReadInfo(index, /*is_constant=*/true, info));
    Values operands(3);
    if (bytes) {
      operands[0] = graph_.AddConstant(*bytes);
      graph_.SetAnnotations(operands[0], Sharing(index));
    }
    if (encoding.scales != kNoTensor) operands[1] = values_[encoding.scales];
    if (encoding.zero_points != kNoTensor) operands[2] = values_[encoding.zero_points];
    while (!operands.empty() && !operands.back()) operands.pop_back();
    const auto lacks = [&](std::string_view key) { return encoding.attrs.Find(key) == nullptr; };
    const bool is_only_sparse = bytes && lacks(key::kExternalBuffer) && lacks(key::kBlockSize) &&
                                lacks(key::kCustomQuantization);
    const Node node = graph_.AddNode(is_only_sparse ? kSparseOp : kEncodedOp, operands,
                                     encoding.attrs, std::span(&info.type, 1));
    Bind(index, node, info.annotations);
    return absl::OkStatus();
  }

  absl::Status ReadResult(int32_t index, TensorInfo& info) {
    GRAFT_RETURN_IF_ERROR(ReadActivation(index, info));
    GRAFT_ASSIGN_OR_RETURN(const size_t size, file_.BufferSize(Table(index).buffer()));
    return size == 0 ? absl::OkStatus() : Invalid("a constant cannot be the result of an operator");
  }

  // [name, type, key, value, key, value, ...], with the annotations last.
  absl::StatusOr<Attr> ReadIntermediate(int32_t index) {
    TensorInfo info;
    GRAFT_RETURN_IF_ERROR(ReadResult(index, info));
    // It becomes no value, so the verifier will not see it.
    GRAFT_RETURN_IF_ERROR(internal::VerifyType(info.type));
    size_t size = Name(index).size() + Items(Table(index).variant_tensors()).size() * sizeof(Type);
    if (const schema::QuantizationParameters* table = Table(index).quantization()) {
      size +=
          Bytes(table->scale()).size() + Bytes(table->min()).size() + Bytes(table->max()).size();
    }
    GRAFT_RETURN_IF_ERROR(file_.Spend(size));
    std::vector<Attr> entry = {Name(index), info.type};
    for (const auto& [key, value] : info.annotations) entry.insert(entry.end(), {key, value});
    return Attr(std::move(entry));
  }

  absl::StatusOr<Attrs> ReadAttrs(const schema::Operator& op, const Opcode& opcode) {
    // Like the runtime, this ignores a table that is meant for another operator.
    const bool second = opcode.options.in_second_union();
    const auto tag = second ? static_cast<uint8_t>(op.builtin_options_2_type())
                            : static_cast<uint8_t>(op.builtin_options_type());
    const void* table = nullptr;
    if (tag != 0 && tag == opcode.options.tag()) {
      table = second ? op.builtin_options_2() : op.builtin_options();
    }
    GRAFT_ASSIGN_OR_RETURN(Attrs attrs,
                           opcode.options.Read(static_cast<const flatbuffers::Table*>(table)));

    if (op.custom_options_format() != schema::CustomOptionsFormat::FLEXBUFFERS) {
      return Unimplemented("the format ", static_cast<int>(op.custom_options_format()),
                           " of custom options is newer than this reader");
    }
    std::span<const std::byte> custom = Bytes(op.custom_options());
    if (custom.empty() && op.large_custom_options_offset() > 1) {
      GRAFT_ASSIGN_OR_RETURN(
          custom, file_.Outside(op.large_custom_options_offset(), op.large_custom_options_size()));
    }
    if (!custom.empty()) {
      attrs.Set(key::kCustomOptions,
                std::string_view(reinterpret_cast<const char*>(custom.data()), custom.size()));
    }
    if (opcode.is_custom && opcode.version != 1) attrs.Set(key::kCustomVersion, opcode.version);
    if (Items(op.mutating_variable_inputs()).size() > 0) {
      attrs.Set(key::kMutatingInputs, IntsAttr(op.mutating_variable_inputs()));
    }
    std::vector<Attr> intermediates;
    for (const int32_t index : Items(op.intermediates())) {
      absl::StatusOr<Attr> entry = ReadIntermediate(index);
      if (!entry.ok()) return About(index, entry.status());
      intermediates.push_back(*std::move(entry));
    }
    if (!intermediates.empty()) attrs.Set(key::kIntermediates, std::move(intermediates));
    return attrs;
  }

  absl::Status ReadOperator(const schema::Operator& op, int position) {
    if (op.opcode_index() >= opcodes_.size()) {
      return Invalid("there is no operator code ", op.opcode_index());
    }
    const Opcode& opcode = opcodes_[op.opcode_index()];
    if (opcode.name == "tfl.custom.DISPATCH_OP") {
      return Unimplemented(
          "the model is precompiled (this is a DISPATCH_OP), and moving any of its bytes would "
          "break it");
    }
    GRAFT_RETURN_IF_ERROR(file_.Spend(opcode.name.size()));
    GRAFT_ASSIGN_OR_RETURN(const Attrs attrs, ReadAttrs(op, opcode));
    Values operands;
    for (const int32_t index : Items(op.inputs())) {
      const bool is_ready = index == kNoTensor || (Exists(index) && values_[index]);
      if (!is_ready) GRAFT_RETURN_IF_ERROR(About(index, Need(index)));
      operands.push_back(index == kNoTensor ? Value() : values_[index]);
    }
    const auto& outputs = Items(op.outputs());
    Types types;
    absl::InlinedVector<Attrs, 1> annotations;
    for (const int32_t index : outputs) {
      TensorInfo info;
      if (const absl::Status status = ReadResult(index, info); !status.ok())
        return About(index, status);
      is_claimed_[index] = true;
      types.push_back(std::move(info.type));
      annotations.push_back(std::move(info.annotations));
    }
    const bool is_opaque = !attrs["quant_spec"].as_string().empty();
    const Node node =
        graph_.AddNode(is_opaque ? kOpaqueDense : opcode.name, operands, attrs, types);
    if (!node) return Invalid("there are too many kinds of custom operator");
    for (int i = 0; i < node.num_results(); ++i) Bind(outputs[i], node.result(i), annotations[i]);

    // The debug index sits in the span, where it cannot make equal operators differ.
    const int32_t debug_index = op.debug_metadata_index();
    const bool has_index = debug_index >= 0 && debug_index < std::numeric_limits<int32_t>::max();
    has_debug_indices_ |= has_index;
    span_.first.line = span_.last.line = position;
    span_.first.column = span_.last.column = has_index ? debug_index + 1 : 0;
    graph_.SetSpan(node, span_);
    return absl::OkStatus();
  }

  InputFile& file_;
  std::span<const Opcode> opcodes_;
  GraphContext context_;
  const schema::SubGraph& subgraph_;
  Span span_;
  Graph& graph_;
  // By tensor. A result is claimed before its operator, and so its value, exists.
  std::vector<Value> values_;
  std::vector<bool> is_claimed_;
  bool has_debug_indices_ = false;
};

}  // namespace

absl::Status ReadGraph(InputFile& file, std::span<const Opcode> opcodes, GraphContext context,
                       Graph& graph) {
  return GraphReader(file, opcodes, std::move(context), graph).Run();
}

}  // namespace graft::tflite
