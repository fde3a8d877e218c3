#include "lib/tflite/graph_writer.h"

#include <algorithm>

#include "graft/ir/status.h"
#include "lib/ir/by_operator.h"
#include "lib/support/strings.h"
#include "lib/tflite/builtins.h"
#include "lib/tflite/keys.h"
#include "lib/tflite/stored_shapes.h"
#include "lib/tflite/tensor_writer.h"

namespace graft::tflite {
namespace {

using flatbuffers::Offset;

constexpr int kCustomCode = static_cast<int>(schema::BuiltinOperator::CUSTOM);
// The old field for an operator's code has one byte.
constexpr int kMaxShortCode =
    static_cast<int>(schema::BuiltinOperator::PLACEHOLDER_FOR_GREATER_OP_CODES);

bool IsStoredConstant(Node node) { return node.is(kSparseOp) || node.is(kEncodedOp); }

absl::Status CheckAttrs(Node node, const OpcodeTable::Entry& opcode) {
  for (const auto& [name, value] : node.attrs()) {
    if (opcode.options.has_field(name) || name == key::kIntermediates ||
        name == key::kMutatingInputs || name == kPureAttr ||
        (name == key::kCustomOptions && value.kind() == Attr::Kind::kString) ||
        (name == key::kCustomVersion && opcode.code == kCustomCode)) {
      continue;
    }
    return Invalid("a .tflite file has no place for the attribute ", ToString(Attr(name)));
  }
  return absl::OkStatus();
}

// The converter leaves these out when they have nothing to say, and some tools rely on that.
bool OmitsOptions(Node node) {
  return node.attrs().empty() && (node.is("tfl.reshape") || node.is("tfl.cast"));
}

// The runtime reads these two fields of a composite without asking whether they are there.
Attrs CompleteComposite(const Attrs& attrs) {
  constexpr std::string_view kEmptyFlexbufferMap("\0\0\1\0\0\x24\1", 7);
  return Attrs{{"name", ""}, {"composite_attributes", kEmptyFlexbufferMap}}.With(attrs);
}

class GraphWriter {
 public:
  GraphWriter(const PreparedGraph& prepared, OpcodeTable& opcodes, OutputFile& file)
      : prepared_(prepared),
        graph_(*prepared.graph),
        opcodes_(opcodes),
        file_(file),
        builder_(file.builder()),
        indices_(graph_.id_limit(), kNoTensor),
        stored_shapes_(graph_) {}

  absl::StatusOr<WrittenGraph> Run() {
    for (const Output& output : prepared_.outputs) {
      std::string_view& name = output_names_[output.value];
      if (name.empty()) name = output.name;
    }
    for (const Value input : graph_.inputs()) {
      GRAFT_ASSIGN_OR_RETURN(written_.inputs.emplace_back(), IndexOf(input));
    }
    std::vector<Offset<schema::Operator>> operators;
    operators.reserve(prepared_.operators.size());
    for (const Node node : prepared_.operators) {
      const absl::StatusOr<Offset<schema::Operator>> table = WriteOperator(node);
      if (!table.ok()) return Within(table.status(), Label(node));
      operators.push_back(*table);
    }
    for (const Output& output : prepared_.outputs) {
      GRAFT_ASSIGN_OR_RETURN(written_.outputs.emplace_back(), IndexOf(output.value));
    }
    // One at a time, as the order in which arguments are evaluated would show in the file.
    const auto tensors = builder_.CreateVector(tensors_);
    const auto inputs = builder_.CreateVector(written_.inputs);
    const auto outputs = builder_.CreateVector(written_.outputs);
    const auto tables = builder_.CreateVector(operators);
    const auto name = builder_.CreateString(graph_.name());
    const Attr* debug_index = graph_.attrs().Find(key::kDebugIndex);
    written_.table =
        schema::CreateSubGraph(builder_, tensors, inputs, outputs, tables, name,
                               debug_index ? static_cast<int32_t>(debug_index->as_int()) : -1);
    return std::move(written_);
  }

 private:
  absl::StatusOr<int32_t> Add(const TensorEntry& entry) {
    GRAFT_ASSIGN_OR_RETURN(tensors_.emplace_back(), WriteTensor(entry, file_));
    const Attr* offset = entry.annotations.Find(key::kArenaOffset);
    written_.arena_offsets.push_back(offset ? static_cast<int32_t>(offset->as_int()) : -1);
    return static_cast<int32_t>(tensors_.size() - 1);
  }

  // `holder` is the value whose annotations go with the data.
  absl::StatusOr<uint32_t> BufferOf(const Tensor& data, Value holder, bool is_output) {
    if (data.is_opaque()) return Invalid("the data of ", Label(holder), " is not at hand");
    // A runtime may hand out an output's memory to be written.
    // LiteRT's Python API cannot read an empty one that has a buffer.
    if (is_output) return data.num_elements() == 0 ? 0 : file_.AddOwnWeights(data);
    return file_.AddSharedWeights(data, holder.annotations()[key::kSharedBuffer].as_int());
  }

  // What a sparse or an encoded constant refers to must have its index already.
  absl::Status DescribeEncoding(Node node, TensorEntry& entry) {
    entry.encoding = &node.attrs();
    if (const Value bytes = node.operand(0)) {
      if (!bytes.constant()) return Invalid("the data of ", Label(node), " is not a constant");
      GRAFT_ASSIGN_OR_RETURN(entry.buffer, BufferOf(*bytes.constant(), bytes, false));
    }
    for (const auto& [operand, index] : {std::pair(1, &entry.scales), {2, &entry.zero_points}}) {
      if (!node.operand(operand)) continue;
      *index = indices_[node.operand(operand).id()];
      if (*index == kNoTensor) return Invalid(Label(node), " is itself used to quantize in blocks");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<int32_t> Emit(Value value) {
    int32_t& index = indices_[value.id()];
    if (index != kNoTensor) return index;
    const auto output = output_names_.find(value);
    const bool is_output = output != output_names_.end();
    const Node node = value.node();
    const Attrs& annotations = value.annotations();
    TensorEntry entry = {
        .name = is_output && !output->second.empty() ? output->second : value.name(),
        .type = value.type(),
        .annotations = annotations,
        .is_variable = node.is(kVariableOp) || annotations[key::kIsVariable].as_bool(),
        .stored_shape = stored_shapes_.Of(value)};
    if (value.is_constant()) {
      if (!value.constant()) return Invalid("the data of ", Label(value), " is not at hand");
      entry.is_variable = false;
      GRAFT_ASSIGN_OR_RETURN(entry.buffer, BufferOf(*value.constant(), value, is_output));
    } else if (const Attr* data = annotations.Find(kDefaultValue); data && value.is_input()) {
      const Tensor& tensor = data->as_tensor();
      if (tensor.dtype() != value.dtype() || tensor.shape() != value.shape()) {
        return Invalid("the default value of ", Label(value), " is not of its type");
      }
      GRAFT_ASSIGN_OR_RETURN(entry.buffer, BufferOf(tensor, value, is_output));
    } else if (IsStoredConstant(node)) {
      GRAFT_RETURN_IF_ERROR(DescribeEncoding(node, entry));
    }
    GRAFT_ASSIGN_OR_RETURN(index, Add(entry));
    return index;
  }

  absl::StatusOr<int32_t> IndexOf(Value value) {
    if (!value) return kNoTensor;
    if (indices_[value.id()] != kNoTensor) return indices_[value.id()];
    if (const Node node = value.node(); IsStoredConstant(node)) {
      for (const Value part : {node.operand(1), node.operand(2)}) {
        if (part) GRAFT_RETURN_IF_ERROR(Emit(part).status());
      }
    }
    return Emit(value);
  }

  absl::StatusOr<Offset<flatbuffers::Vector<int32_t>>> WriteIndices(const Values& values) {
    absl::InlinedVector<int32_t, 8> indices;
    for (const Value value : values) {
      int32_t& index = indices.emplace_back(indices_[value.id()]);
      if (index != kNoTensor) continue;
      GRAFT_ASSIGN_OR_RETURN(index, IndexOf(value));
    }
    return builder_.CreateVector(indices.data(), indices.size());
  }

  absl::StatusOr<Offset<flatbuffers::Vector<int32_t>>> WriteIntermediates(const Attr& list) {
    if (list.is_none()) return 0;
    std::vector<int32_t> indices;
    for (const Attr& item : list.as_list()) {
      std::vector<Attr> entry = item.as_list();
      entry.resize(std::max<size_t>(entry.size(), 2));
      Attrs annotations;
      for (size_t i = 3; i < entry.size(); i += 2)
        annotations.Set(entry[i - 1].as_string(), entry[i]);
      GRAFT_ASSIGN_OR_RETURN(indices.emplace_back(),
                             Add({entry[0].as_string(), entry[1].as_type(), annotations}));
    }
    return indices.empty() ? 0 : builder_.CreateVector(indices);
  }

  // The indices count within the subgraph that the operator was read from.
  int32_t DebugIndexOf(Node node) const {
    const Attr* origin = graph_.attrs().Find(key::kOrigin);
    if (origin == nullptr) return -1;
    const Location first = node.span().first;
    return first.name == origin->as_string() && first.column > 0 ? first.column - 1 : -1;
  }

  absl::StatusOr<Offset<schema::Operator>> WriteOperator(Node node) {
    GRAFT_RETURN_IF_ERROR(file_.CheckRoom(0));
    const OpcodeTable::Entry*& opcode = latest_opcodes_[node.op()];
    // Custom operators of one name may differ in version.
    if (opcode == nullptr || opcode->code == kCustomCode) {
      GRAFT_ASSIGN_OR_RETURN(opcode, opcodes_.Find(node));
    }
    GRAFT_RETURN_IF_ERROR(CheckAttrs(node, *opcode));
    const Attrs& attrs = node.attrs();
    GRAFT_ASSIGN_OR_RETURN(const auto inputs, WriteIndices(node.operands()));
    GRAFT_ASSIGN_OR_RETURN(const auto outputs, WriteIndices(node.results()));
    GRAFT_ASSIGN_OR_RETURN(const auto intermediates,
                           WriteIntermediates(attrs[key::kIntermediates]));
    const std::span<const int64_t> mutating = attrs[key::kMutatingInputs].as_ints();
    const auto flags = mutating.empty() ? 0 : CreateInts<uint8_t>(builder_, mutating);
    Offset<void> options;
    const uint8_t tag = OmitsOptions(node) ? 0 : opcode->options.tag();
    if (node.is("tfl.stablehlo_composite")) {
      GRAFT_ASSIGN_OR_RETURN(options, opcode->options.Write(CompleteComposite(attrs), builder_));
    } else if (tag != 0) {
      GRAFT_ASSIGN_OR_RETURN(options, opcode->options.Write(attrs, builder_));
    }

    schema::OperatorBuilder table(builder_);
    if (const std::string_view custom = attrs[key::kCustomOptions].as_string(); !custom.empty()) {
      file_.AddCustomOptions(std::as_bytes(std::span(custom)));
    }
    table.add_opcode_index(opcode->index);
    table.add_inputs(inputs);
    table.add_outputs(outputs);
    table.add_intermediates(intermediates);
    table.add_mutating_variable_inputs(flags);
    table.add_debug_metadata_index(DebugIndexOf(node));
    if (opcode->options.in_second_union()) {
      table.add_builtin_options_2(options);
      table.add_builtin_options_2_type(static_cast<schema::BuiltinOptions2>(tag));
    } else {
      table.add_builtin_options(options);
      table.add_builtin_options_type(static_cast<schema::BuiltinOptions>(tag));
    }
    return table.Finish();
  }

  const PreparedGraph& prepared_;
  const Graph& graph_;
  OpcodeTable& opcodes_;
  internal::ByOperator<const OpcodeTable::Entry*> latest_opcodes_;
  OutputFile& file_;
  flatbuffers::FlatBufferBuilder& builder_;
  std::vector<int32_t> indices_;  // By a value's id.
  const StoredShapes stored_shapes_;
  absl::flat_hash_map<Value, std::string_view> output_names_;
  std::vector<Offset<schema::Tensor>> tensors_;
  WrittenGraph written_;
};

}  // namespace

absl::StatusOr<const OpcodeTable::Entry*> OpcodeTable::Find(Node node) {
  const std::string_view name = KernelName(node.op());
  const Attr* custom_version = node.attrs().Find(key::kCustomVersion);
  const std::pair id(name, custom_version ? static_cast<int>(custom_version->as_int()) : 1);
  if (const auto known = entries_.find(id); known != entries_.end()) return &known->second;

  int code = kCustomCode;
  int version = id.second;
  if (!name.starts_with(kCustomPrefix)) {
    const std::string_view builtin = name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : "";
    code = std::ranges::find(Builtins(), builtin, &Builtin::name) - Builtins().begin();
    if (code == std::ssize(Builtins()) || code == kCustomCode) {
      return Invalid(ToString(Attr(name)), " is not an operator of TFLite");
    }
    version = versions_[std::string(name)];
  }
  const auto index = static_cast<uint32_t>(entries_.size());
  return &entries_.emplace(id, Entry{index, code, version, OptionTable(Builtins()[code].options)})
              .first->second;
}

Offset<flatbuffers::Vector<Offset<schema::OperatorCode>>> OpcodeTable::Write(
    flatbuffers::FlatBufferBuilder& builder) const {
  std::vector<Offset<schema::OperatorCode>> tables(entries_.size());
  for (const auto& [id, entry] : entries_) {
    const auto custom_code =
        entry.code == kCustomCode ? builder.CreateString(id.first.substr(kCustomPrefix.size())) : 0;
    tables[entry.index] = schema::CreateOperatorCode(
        builder, static_cast<int8_t>(std::min(entry.code, kMaxShortCode)), custom_code,
        entry.version, static_cast<schema::BuiltinOperator>(entry.code));
  }
  return builder.CreateVector(tables);
}

absl::StatusOr<WrittenGraph> WriteGraph(const PreparedGraph& graph, OpcodeTable& opcodes,
                                        OutputFile& file) {
  return GraphWriter(graph, opcodes, file).Run();
}

}  // namespace graft::tflite
