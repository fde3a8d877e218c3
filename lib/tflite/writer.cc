// Writes the parts of a file around its subgraphs.

#include <algorithm>
#include <optional>
#include <utility>

#include "graft/ir/analysis.h"
#include "graft/ir/status.h"
#include "graft/tflite/tflite.h"
#include "lib/support/strings.h"
#include "lib/support/system.h"
#include "lib/tflite/archive.h"
#include "lib/tflite/graph_writer.h"
#include "lib/tflite/keys.h"
#include "lib/tflite/metadata.h"
#include "lib/tflite/versions.h"

namespace graft::tflite {
namespace {

using flatbuffers::Offset;
template <typename T>
using Tables = Offset<flatbuffers::Vector<Offset<T>>>;

// The fields of one entry of a list. Those that it lacks are none.
std::vector<Attr> Fields(const Attr& entry, size_t count) {
  std::vector<Attr> fields = entry.as_list();
  fields.resize(count);
  return fields;
}

// The tensor for each name of a signature.
using TensorsByName = std::map<std::pair<std::string, std::string>, int32_t>;

void AddNames(const Attrs& annotations, int32_t tensor, TensorsByName& tensors) {
  const std::vector<Attr> names = annotations[key::kSignature].as_list();
  for (size_t i = 1; i < names.size(); i += 2) {
    tensors.emplace(std::pair(names[i - 1].as_string(), names[i].as_string()), tensor);
  }
}

constexpr size_t kMostValuesGuessed = 1 << 16;

class ModelWriter {
 public:
  ModelWriter(const Module& module, std::span<const PreparedGraph> graphs, bool weights_outside)
      : module_(module),
        attrs_(module.attrs()),
        graphs_(graphs),
        file_(weights_outside, attrs_[key::kSharesVectors].as_bool(),
              std::min<size_t>(CountOperators(module), kMostValuesGuessed)),
        builder_(file_.builder()) {}

  const OutputFile& file() const { return file_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  // False if the weights do not fit into the flatbuffer.
  absl::StatusOr<bool> Build() {
    OpcodeTable opcodes(ChooseVersions(attrs_[key::kOperatorVersions], graphs_));
    std::vector<Offset<schema::SubGraph>> tables;
    for (const PreparedGraph& graph : graphs_) {
      absl::StatusOr<WrittenGraph> written = WriteGraph(graph, opcodes, file_);
      if (!written.ok()) return Within(written.status(), "subgraph ", tables.size());
      tables.push_back(written->table);
      written_.push_back(*std::move(written));
    }
    const auto subgraphs = builder_.CreateVector(tables);
    const auto codes = opcodes.Write(builder_);
    GRAFT_ASSIGN_OR_RETURN(const auto signatures, WriteSignatures());
    GRAFT_ASSIGN_OR_RETURN(const auto metadata, WriteMetadata());
    const auto unnamed = WriteUnnamedMetadata();
    const auto [groups, external] = WriteExternalBuffers();
    const Attr* text = attrs_.Find(key::kDescription);
    const auto description = text ? builder_.CreateString(text->as_string()) : 0;
    const auto buffers = file_.CreateBuffers();
    for (const Attr& warning : attrs_[key::kWarnings].as_list())
      warnings_.emplace_back(warning.as_string());
    return file_.Finish(schema::CreateModel(builder_, kSchemaVersion, codes, subgraphs, description,
                                            buffers, unnamed, metadata, signatures, groups,
                                            external));
  }

 private:
  template <typename T>
  Tables<T> CreateUnlessEmpty(const std::vector<Offset<T>>& tables) {
    return tables.empty() ? 0 : builder_.CreateVector(tables);
  }

  // A name whose input or output is gone goes too.
  Tables<schema::TensorMap> WriteNames(const Attr& key, const Attr& order,
                                       const TensorsByName& tensors) {
    std::vector<Offset<schema::TensorMap>> maps;
    for (const Attr& name : order.as_list()) {
      const auto tensor =
          tensors.find({std::string(key.as_string()), std::string(name.as_string())});
      if (tensor == tensors.end()) {
        warnings_.push_back(Cat("the signature ", ToString(key), " has lost ", ToString(name),
                                ", as no input or output carries that name any more"));
        continue;
      }
      maps.push_back(schema::CreateTensorMap(builder_, builder_.CreateString(name.as_string()),
                                             tensor->second));
    }
    return builder_.CreateVector(maps);
  }

  absl::StatusOr<Tables<schema::SignatureDef>> WriteSignatures() {
    std::vector<TensorsByName> inputs(graphs_.size());
    std::vector<TensorsByName> outputs(graphs_.size());
    for (size_t g = 0; g < graphs_.size(); ++g) {
      for (int i = 0; i < std::ssize(written_[g].inputs); ++i) {
        AddNames(graphs_[g].graph->input(i).annotations(), written_[g].inputs[i], inputs[g]);
      }
      for (size_t i = 0; i < written_[g].outputs.size(); ++i) {
        AddNames(graphs_[g].outputs[i].annotations, written_[g].outputs[i], outputs[g]);
      }
    }
    std::vector<Offset<schema::SignatureDef>> tables;
    for (const Attr& entry : attrs_[key::kSignatures].as_list()) {
      const std::vector<Attr> fields = Fields(entry, 5);
      const int g = fields[1].as_graph().index;
      if (fields[1].kind() != Attr::Kind::kGraph || g < 0 || g >= std::ssize(graphs_)) {
        return Invalid("the signature ", ToString(fields[0]), " names no graph");
      }
      const auto in = WriteNames(fields[0], fields[2], inputs[g]);
      const auto out = WriteNames(fields[0], fields[3], outputs[g]);
      const auto name = builder_.CreateString(fields[0].as_string());
      const auto tag = fields[4].is_none() ? 0 : builder_.CreateString(fields[4].as_string());
      tables.push_back(schema::CreateSignatureDef(builder_, in, out, name, tag, g));
    }
    return CreateUnlessEmpty(tables);
  }

  bool RunsOnEthosU() const {
    return std::ranges::any_of(graphs_, [](const PreparedGraph& graph) {
      return std::ranges::any_of(graph.operators,
                                 [](Node node) { return node.is("tfl.custom.ethos-u"); });
    });
  }

  bool KeepsSchedule() {
    if (!keeps_schedule_) keeps_schedule_ = attrs_[key::kPlannedFor] == Attr(ScheduleOf(graphs_));
    return *keeps_schedule_;
  }

  // What a metadata entry must hold now. Nothing if it is dropped.
  absl::StatusOr<std::optional<Tensor>> Refresh(std::string_view name, const Tensor& bytes) {
    if ((name == kMemoryPlan || name == kPlacement) && !KeepsSchedule()) {
      if (name == kMemoryPlan && RunsOnEthosU()) {
        return absl::FailedPreconditionError(
            "the ethos-u operator depends on the memory plan, which no longer fits the graph; "
            "optimize the model before Vela compiles it");
      }
      warnings_.push_back(Cat("dropped the ", name == kMemoryPlan ? "memory plan" : "placement",
                              " (", name, "), which does not fit the graph as it is now"));
      return std::optional<Tensor>();
    }
    if (name == kMemoryPlan) {
      std::vector<int32_t> offsets;
      for (const WrittenGraph& graph : written_) {
        offsets.insert(offsets.end(), graph.arena_offsets.begin(), graph.arena_offsets.end());
      }
      return std::optional(WriteMemoryPlan(bytes, offsets));
    }
    if (name == kControlDependencies) return std::optional(WriteControlEdges(module_, graphs_));
    if (const Attr* described = attrs_.Find(key::kDescribedInterface);
        name == kInterfaceDescription && described &&
        *described != InterfaceOf(*graphs_[0].graph)) {
      warnings_.push_back(Cat(name, " still describes the inputs and outputs as they were"));
    }
    return std::optional(bytes);
  }

  absl::StatusOr<Tables<schema::Metadata>> WriteMetadata() {
    std::vector<Offset<schema::Metadata>> tables;
    const auto add = [&](std::string_view name, const Tensor& bytes) {
      tables.push_back(
          schema::CreateMetadata(builder_, builder_.CreateString(name), file_.AddMetadata(bytes)));
    };
    for (const Attr& entry : attrs_[key::kMetadata].as_list()) {
      const std::vector<Attr> fields = Fields(entry, 2);
      if (fields[1].as_tensor().is_opaque()) {
        return Invalid("the metadata ", ToString(fields[0]), " must be given as a tensor");
      }
      GRAFT_ASSIGN_OR_RETURN(const std::optional<Tensor> bytes,
                             Refresh(fields[0].as_string(), fields[1].as_tensor()));
      if (bytes) add(fields[0].as_string(), *bytes);
    }
    if (file_.weights_outside()) {
      constexpr std::string_view kOutside = "outside flatbuffers";
      add(kBufferLocation, Tensor::View(Type(DType::kUInt8, {std::ssize(kOutside)}),
                                        std::as_bytes(std::span(kOutside)), nullptr));
    }
    return CreateUnlessEmpty(tables);
  }

  Offset<flatbuffers::Vector<int32_t>> WriteUnnamedMetadata() {
    std::vector<int64_t> buffers;
    for (const Attr& bytes : attrs_[key::kMetadataBuffers].as_list()) {
      buffers.push_back(file_.AddMetadata(bytes.as_tensor()));
    }
    return buffers.empty() ? 0 : CreateInts<int32_t>(builder_, buffers);
  }

  std::pair<Tables<schema::ExternalBufferGroup>, Tables<schema::ExternalBuffer>>
  WriteExternalBuffers() {
    std::vector<Offset<schema::ExternalBufferGroup>> groups;
    for (const Attr& name : attrs_[key::kExternalGroups].as_list()) {
      groups.push_back(
          schema::CreateExternalBufferGroup(builder_, builder_.CreateString(name.as_string())));
    }
    std::vector<Offset<schema::ExternalBuffer>> buffers;
    for (const Attr& entry : attrs_[key::kExternalBuffers].as_list()) {
      const std::vector<Attr> fields = Fields(entry, 5);
      buffers.push_back(schema::CreateExternalBuffer(
          builder_, fields[0].as_int(), fields[1].as_int(), fields[2].as_int(), fields[3].as_int(),
          builder_.CreateString(fields[4].as_string())));
    }
    return {CreateUnlessEmpty(groups), CreateUnlessEmpty(buffers)};
  }

  const Module& module_;
  const Attrs& attrs_;
  std::span<const PreparedGraph> graphs_;
  OutputFile file_;
  flatbuffers::FlatBufferBuilder& builder_;
  std::vector<WrittenGraph> written_;
  std::vector<std::string> warnings_;
  std::optional<bool> keeps_schedule_;
};

absl::StatusOr<std::vector<PreparedGraph>> CheckAndPrepare(const Module& module) {
  if (!module.dialect().empty() && module.dialect() != kDialect) {
    return Invalid("a module of the dialect ", ToString(Attr(module.dialect())),
                   " cannot be written as .tflite");
  }
  if (module.num_graphs() == 0) return Invalid("a .tflite file needs a graph");
  GRAFT_RETURN_IF_ERROR(Verify(module));
  return Prepare(module);
}

}  // namespace

absl::Status Write(const Module& module, const Sink& sink, const WriteOptions& options) {
  GRAFT_ASSIGN_OR_RETURN(const std::vector<PreparedGraph> graphs, CheckAndPrepare(module));
  for (const bool weights_outside : {module.attrs()[key::kBuffersOutside].as_bool(), true}) {
    ModelWriter writer(module, graphs, weights_outside);
    GRAFT_ASSIGN_OR_RETURN(const bool fits, writer.Build());
    if (!fits) continue;
    GRAFT_ASSIGN_OR_RETURN(const Archive archive,
                           MoveArchive(module.attrs()[key::kAssociatedFiles].as_tensor().bytes(),
                                       writer.file().size()));
    GRAFT_RETURN_IF_ERROR(writer.file().WriteTo(sink));
    GRAFT_RETURN_IF_ERROR(sink(std::as_bytes(std::span(archive.bytes))));
    if (options.warn) std::ranges::for_each(writer.warnings(), options.warn);
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError("the model's metadata is beyond the limit of 2 GB");
}

absl::StatusOr<std::string> Write(const Module& module, const WriteOptions& options) {
  std::string file;
  const auto append = [&](std::span<const std::byte> bytes) {
    file += std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return absl::OkStatus();
  };
  GRAFT_RETURN_IF_ERROR(Write(module, append, options));
  return file;
}

absl::Status WriteFile(const Module& module, const std::string& path, const WriteOptions& options) {
  // In a host without standard error, the open file could get that descriptor and the warnings.
  std::vector<std::string> warnings;
  const WriteOptions later = {[&](const std::string& text) { warnings.push_back(text); }};
  GRAFT_RETURN_IF_ERROR(
      SaveFile(path, [&](const Sink& sink) { return Write(module, sink, later); }));
  if (options.warn) std::ranges::for_each(warnings, options.warn);
  return absl::OkStatus();
}

std::map<std::string, int> RequiredOperators(const Module& module) {
  const Attr& record = module.attrs()[key::kOperatorVersions];
  std::map<std::string, int> versions =
      ChooseVersions(record, Prepare(module, /*adds_readers=*/false));
  return versions.contains("tfl.reshape") ? versions : ChooseVersions(record, Prepare(module));
}

}  // namespace graft::tflite
