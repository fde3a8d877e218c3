// Reads the parts of a file around its subgraphs.

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "graft/ir/analysis.h"
#include "graft/ir/status.h"
#include "graft/tflite/tflite.h"
#include "lib/support/strings.h"
#include "lib/support/system.h"
#include "lib/tflite/archive.h"
#include "lib/tflite/builtins.h"
#include "lib/tflite/graph_reader.h"
#include "lib/tflite/keys.h"
#include "lib/tflite/metadata.h"
#include "lib/tflite/overwrites.h"
#include "lib/tflite/prepare.h"
#include "lib/tflite/versions.h"

namespace graft::tflite {
namespace {

using TensorMaps = flatbuffers::Vector<flatbuffers::Offset<schema::TensorMap>>;

class ModelReader {
 public:
  ModelReader(InputFile file, Module& module)
      : file_(std::move(file)),
        model_(file_.model()),
        module_(module),
        contexts_(Items(model_.subgraphs()).size()) {}

  absl::Status Run() {
    if (contexts_.empty()) return Invalid("the model has no subgraph");
    for (size_t i = 0; i < contexts_.size(); ++i) module_.AddGraph();
    if (model_.description() != nullptr) Set(key::kDescription, Text(model_.description()));
    GRAFT_RETURN_IF_ERROR(ReadOpcodes());
    GRAFT_RETURN_IF_ERROR(ReadMetadata());
    GRAFT_RETURN_IF_ERROR(ReadSignatures());
    ReadExternalBuffers();
    GRAFT_RETURN_IF_ERROR(ReadGraphs());
    GRAFT_RETURN_IF_ERROR(ReadTail());
    GRAFT_RETURN_IF_ERROR(Verify(module_));
    KeepUnsafeOutputs();
    KeepEarlyOverwrites();
    RecordWhatMetadataRestsOn();
    PinGraphs();
    SetList(key::kWarnings, std::move(warnings_));
    return absl::OkStatus();
  }

 private:
  void Set(std::string_view key, Attr value) { module_.attrs().Set(key, std::move(value)); }
  void SetList(std::string_view key, std::vector<Attr> list) {
    if (!list.empty()) Set(key, std::move(list));
  }

  absl::Status ReadOpcodes() {
    for (const schema::OperatorCode* entry : Items(model_.operator_codes())) {
      const int code =
          std::max<int>(static_cast<int>(entry->builtin_code()), entry->deprecated_builtin_code());
      if (code < 0 || code >= std::ssize(Builtins())) {
        return Unimplemented("the operator code ", code, " is newer than this reader");
      }
      const Builtin& builtin = Builtins()[code];
      const bool is_custom = code == static_cast<int>(schema::BuiltinOperator::CUSTOM);
      const std::string_view custom_code = Text(entry->custom_code());

      opcodes_.push_back({is_custom ? Cat(kCustomPrefix, custom_code) : Cat(kPrefix, builtin.name),
                          entry->version(), is_custom, OptionTable(builtin.options)});
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> ReadBytes(uint32_t buffer) {
    GRAFT_ASSIGN_OR_RETURN(const std::optional<Tensor> bytes, file_.Buffer(buffer));
    return bytes.value_or(Tensor::Of<uint8_t>({0}, {}));
  }

  absl::Status ReadMetadata() {
    std::vector<Attr> entries;
    for (const schema::Metadata* entry : Items(model_.metadata())) {
      const std::string_view name = Text(entry->name());
      if (name == "LiteRtStamp") {
        return Unimplemented(
            "the model is precompiled (it has a LiteRtStamp), and rewriting would break it");
      }
      if (name == "COMPRESSION_METADATA") {
        return Unimplemented(
            "the model has COMPRESSION_METADATA; optimize it before compressing it");
      }
      absl::StatusOr<Tensor> bytes = ReadBytes(entry->buffer());
      if (!bytes.ok()) return Within(bytes.status(), "metadata ", ToString(Attr(name)));
      if (name == kBufferLocation) {
        Set(key::kBuffersOutside, true);
        continue;
      }
      if (name == kMemoryPlan || name == kControlDependencies) {
        GRAFT_RETURN_IF_ERROR(file_.Spend(bytes->bytes().size() + contexts_.size()));
        GRAFT_ASSIGN_OR_RETURN(*bytes, name == kMemoryPlan ? ReadPlan(*bytes) : ReadEdges(*bytes));
      }
      has_placement_ |= name == kPlacement;
      has_description_ |= name == kInterfaceDescription;
      entries.emplace_back(std::vector<Attr>{name, *bytes});
    }
    SetList(key::kMetadata, std::move(entries));

    std::vector<Attr> unnamed;
    for (const int32_t buffer : Items(model_.metadata_buffer())) {
      GRAFT_ASSIGN_OR_RETURN(unnamed.emplace_back(), ReadBytes(buffer));
    }
    SetList(key::kMetadataBuffers, std::move(unnamed));
    return absl::OkStatus();
  }

  // These two give what remains of the entry.
  absl::StatusOr<Tensor> ReadPlan(const Tensor& plan) {
    size_t num_tensors = 0;
    for (const schema::SubGraph* subgraph : *model_.subgraphs()) {
      num_tensors += Items(subgraph->tensors()).size();
    }
    arena_offsets_ = ReadArenaOffsets(plan, num_tensors);
    const size_t size = std::min(plan.bytes().size(), kPlanHeaderSize);
    return Tensor::Copy(Type(DType::kUInt8, {static_cast<int64_t>(size)}),
                        plan.bytes().first(size));
  }

  absl::StatusOr<Tensor> ReadEdges(const Tensor& entry) {
    GRAFT_ASSIGN_OR_RETURN(std::vector<std::vector<int64_t>> edges, ReadControlEdges(entry));
    // The runtime ignores edges that are for another number of subgraphs.
    for (int i = 0; edges.size() == contexts_.size() && i < module_.num_graphs(); ++i) {
      module_.graph(i).attrs().Set(key::kControlEdges, std::move(edges[i]));
    }
    return Tensor::Of<uint8_t>({0}, {});
  }

  // One side of a signature: gives its names in order, and enters each with its tensor.
  absl::StatusOr<Attr> ReadNames(const Attr& signature, const TensorMaps& maps,
                                 const flatbuffers::Vector<int32_t>& interface,
                                 GraphContext::Names& names) {
    GRAFT_RETURN_IF_ERROR(
        file_.Spend((maps.size() * signature.as_string().size()) + Bytes(&interface).size()));
    const std::set<int32_t> tensors(interface.begin(), interface.end());
    std::set<int32_t> unnamed = tensors;
    int strays = 0;
    for (const schema::TensorMap* map : maps) {
      unnamed.erase(static_cast<int32_t>(map->tensor_index()));
      strays += tensors.contains(static_cast<int32_t>(map->tensor_index())) ? 0 : 1;
    }
    std::vector<Attr> order;
    for (const schema::TensorMap* map : maps) {
      const Attr name = Text(map->name());
      auto tensor = static_cast<int32_t>(map->tensor_index());
      // Some tools renumber tensors and forget the signatures.
      if (!tensors.contains(tensor)) {
        const bool is_clear = strays == 1 && unnamed.size() == 1;
        warnings_.emplace_back(
            Cat(ToString(name), " in the signature ", ToString(signature),
                " named a tensor that is no input or output; ",
                is_clear ? "it now names the one that had no name" : "it was dropped"));
        if (!is_clear) continue;
        tensor = *unnamed.begin();
      }
      names[tensor].insert(names[tensor].end(), {signature, name});
      order.push_back(name);
    }
    return Attr(std::move(order));
  }

  absl::Status ReadSignatures() {
    std::vector<Attr> signatures;
    for (const schema::SignatureDef* signature : Items(model_.signature_defs())) {
      const Attr name = Text(signature->signature_key());
      const uint32_t index = signature->subgraph_index();
      if (index >= contexts_.size()) {
        return Invalid("the signature ", ToString(name), " names no subgraph");
      }
      const schema::SubGraph& subgraph = *model_.subgraphs()->Get(index);
      std::vector<Attr> entry = {name, GraphRef{static_cast<int>(index)}};
      GRAFT_ASSIGN_OR_RETURN(entry.emplace_back(),
                             ReadNames(name, Items(signature->inputs()), Items(subgraph.inputs()),
                                       contexts_[index].input_names));
      GRAFT_ASSIGN_OR_RETURN(entry.emplace_back(),
                             ReadNames(name, Items(signature->outputs()), Items(subgraph.outputs()),
                                       contexts_[index].output_names));
      if (signature->deprecated_tag()) entry.emplace_back(Text(signature->deprecated_tag()));
      signatures.emplace_back(std::move(entry));
      module_.graph(static_cast<int>(index)).attrs().Set(kExportedAttr, true);
    }
    SetList(key::kSignatures, std::move(signatures));
    return absl::OkStatus();
  }

  void ReadExternalBuffers() {
    std::vector<Attr> groups;
    for (const schema::ExternalBufferGroup* group : Items(model_.external_buffer_groups())) {
      groups.emplace_back(Text(group->name()));
    }
    SetList(key::kExternalGroups, std::move(groups));
    std::vector<Attr> buffers;
    for (const schema::ExternalBuffer* buffer : Items(model_.external_buffers())) {
      buffers.emplace_back(std::vector<Attr>{buffer->id(), buffer->group(), buffer->offset(),
                                             buffer->length(), Text(buffer->packing())});
    }
    SetList(key::kExternalBuffers, std::move(buffers));
  }

  absl::Status ReadGraphs() {
    std::span<const int32_t> offsets = arena_offsets_;
    for (int i = 0; i < module_.num_graphs(); ++i) {
      GraphContext& context = contexts_[i];
      context.index = i;
      if (!offsets.empty()) {
        context.arena_offsets = offsets.first(Items(model_.subgraphs()->Get(i)->tensors()).size());
        offsets = offsets.subspan(context.arena_offsets.size());
      }
      Graph& graph = module_.graph(i);
      const absl::Status status = ReadGraph(file_, opcodes_, std::move(context), graph);
      if (!status.ok()) return Within(status, "subgraph ", i);
      if (graph.name().starts_with("VALIDATION:")) graph.attrs().Set(kExportedAttr, true);
    }
    if (file_.has_data_outside()) Set(key::kBuffersOutside, true);
    return absl::OkStatus();
  }

  absl::Status ReadTail() {
    GRAFT_ASSIGN_OR_RETURN(const Archive archive, MoveArchive(file_.tail(), 0));
    if (!archive.bytes.empty()) {
      Set(key::kAssociatedFiles, Tensor::Copy(Type(DType::kUInt8, {std::ssize(archive.bytes)}),
                                              std::as_bytes(std::span(archive.bytes))));
    }
    const std::span<const std::byte> rest = file_.tail().first(archive.start);
    if (std::ranges::any_of(rest, [](std::byte byte) { return byte != std::byte{0}; })) {
      warnings_.emplace_back(
          Cat("dropped ", rest.size(), " bytes after the model that nothing refers to"));
    }
    return absl::OkStatus();
  }

  // Mending what the file already had would change what it computes on LiteRT.
  void KeepUnsafeOutputs() {
    const std::vector<std::vector<int>> unsafe = UnsafeOutputs(module_);
    for (int i = 0; i < module_.num_graphs(); ++i) {
      if (unsafe[i].empty()) continue;
      module_.graph(i).attrs().Set(key::kUnsafeOutputs, true);
      warnings_.emplace_back(Cat("LiteRT gets output ", unsafe[i].front(), " of subgraph ", i,
                                 " wrong, as it is another output or an earlier input of a loop"));
    }
  }

  void KeepEarlyOverwrites() {
    for (int i = 0; i < module_.num_graphs(); ++i) {
      const std::vector<Use> early = EarlyOverwrites(module_.graph(i));
      if (early.empty()) continue;
      module_.graph(i).attrs().Set(key::kEarlyOverwrites, true);
      warnings_.emplace_back(Cat("on LiteRT's builtin kernels, ", Label(early.front().user),
                                 " in subgraph ", i, " can overwrite data that is read later"));
    }
  }

  void RecordWhatMetadataRestsOn() {
    const std::vector<PreparedGraph> graphs = Prepare(module_, /*adds_readers=*/false);
    std::map<std::string, int> stated;
    for (const Opcode& opcode : opcodes_) {
      if (opcode.is_custom) continue;
      int& version = stated.emplace(opcode.name, opcode.version).first->second;
      version = std::max(version, opcode.version);
    }
    SetList(key::kOperatorVersions, RecordVersions(stated, graphs));
    if (!arena_offsets_.empty() || has_placement_) Set(key::kPlannedFor, ScheduleOf(graphs));
    if (has_description_) Set(key::kDescribedInterface, InterfaceOf(module_.graph(0)));
  }

  // The options of an unknown operator may hold the index of a subgraph. Naming every graph here
  // keeps them all, and so keeps their numbers.
  void PinGraphs() {
    const auto is_unknown = [&](const Opcode& opcode) {
      return opcode.is_custom && module_.registry().Find(opcode.name) == nullptr;
    };
    if (module_.num_graphs() == 1 || std::ranges::none_of(opcodes_, is_unknown)) return;
    std::vector<Attr> graphs(module_.num_graphs());
    for (int i = 0; i < module_.num_graphs(); ++i) graphs[i] = GraphRef{i};
    Set(key::kPinnedGraphs, std::move(graphs));
  }

  InputFile file_;
  const schema::Model& model_;
  Module& module_;
  std::vector<GraphContext> contexts_;
  std::vector<Opcode> opcodes_;
  std::vector<int32_t> arena_offsets_;
  std::vector<Attr> warnings_;  // For the writer to give.
  bool has_placement_ = false;
  bool has_description_ = false;
};

}  // namespace

absl::StatusOr<Module> Read(const Registry& registry, std::span<const std::byte> file,
                            std::shared_ptr<const void> owner) {
  GRAFT_ASSIGN_OR_RETURN(InputFile input, InputFile::Open(file, std::move(owner)));
  Module module(registry, std::string(kDialect));
  GRAFT_RETURN_IF_ERROR(ModelReader(std::move(input), module).Run());
  return module;
}

absl::StatusOr<Module> ReadFile(const Registry& registry, const std::string& path) {
  GRAFT_ASSIGN_OR_RETURN(const FileContents file, LoadFile(path));
  absl::StatusOr<Module> module = Read(registry, file.bytes, file.owner);
  if (!module.ok()) return Within(module.status(), path);
  return module;
}

}  // namespace graft::tflite
