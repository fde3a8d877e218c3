#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graft/ir/analysis.h"
#include "graft/ir/status.h"
#include "graft/onnx/onnx.h"
#include "lib/onnx/graph_reader.h"
#include "lib/onnx/keys.h"
#include "lib/onnx/opsets.h"
#include "lib/onnx/wire.h"
#include "lib/support/strings.h"
#include "lib/support/system.h"

namespace graft::onnx {
namespace {

// Takes all but the graph into the attributes of the module, and gives the graph's message.
absl::StatusOr<std::string_view> ReadHeader(std::string_view file, Reading& reading,
                                            const ReadOptions& options) {
  Attrs& attrs = reading.module.attrs();
  std::optional<std::string_view> graph;
  std::vector<Attr> imports;
  std::string rest;
  Fields fields(file);
  while (fields.Next()) {
    if (fields.tag() == tag::model::kIrVersion) {
      attrs.Set(key::kIrVersion, fields.number());
    } else if (fields.tag() == tag::model::kGraph) {
      if (std::exchange(graph, fields.bytes())) return Invalid("the file has two main graphs");
    } else if (fields.tag() == tag::model::kImport) {
      GRAFT_ASSIGN_OR_RETURN(const Import each, ParseImport(fields.bytes()));
      if (each.domain.empty()) attrs.Set(key::kOpset, each.version);
      if (!each.domain.empty()) imports.emplace_back(std::vector<Attr>{each.domain, each.version});
    } else if (fields.tag() == tag::model::kFunction) {
      GRAFT_RETURN_IF_ERROR(reading.functions.Add(fields.bytes()));
    } else {
      if (fields.tag() == tag::model::kTraining && options.warn)
        options.warn(
            "the training information is kept as it is, even if a pass removes values that it "
            "names");
      rest += fields.whole();
    }
  }
  GRAFT_RETURN_IF_ERROR(fields.status());
  if (!graph) return Invalid("the file has no graph, so it is cut off or no ONNX model");
  if (attrs.Find(key::kOpset) == nullptr && imports.empty())
    return Invalid("the file names no opset, so it is cut off or older than IR 3");
  if (!imports.empty()) attrs.Set(key::kImports, std::move(imports));
  if (!rest.empty()) attrs.Set(key::kFields, std::move(rest));
  return *graph;
}

}  // namespace

bool IsModel(std::span<const std::byte> file) {
  // Writers put the version first. TensorFlow's files start alike, but with a 1.
  Fields fields(AsText(file));
  return fields.Next() && fields.tag() == tag::model::kIrVersion && fields.number() > 1;
}

absl::StatusOr<Module> Read(const Registry& registry, std::span<const std::byte> file,
                            std::shared_ptr<const void> owner, const ReadOptions& options) {
  Module module(registry, std::string(kDialect));
  Reading reading = {module, TensorReader(std::move(owner), options), Functions(module)};
  GRAFT_ASSIGN_OR_RETURN(const std::string_view graph, ReadHeader(AsText(file), reading, options));
  if (const int64_t opset = OpsetOf(&module);
      options.warn && (opset < kFirstOpset || opset > kLastOpset)) {
    options.warn(Cat("Graft knows the opsets ", kFirstOpset, " to ", kLastOpset,
                     ", so operators of opset ", opset, " may stay as they are"));
  }
  GRAFT_ASSIGN_OR_RETURN(const GraphSource source, ParseGraph(graph));
  GRAFT_RETURN_IF_ERROR(ReadMainGraph(source, reading));
  if (std::vector<Attr> functions = reading.functions.Messages(); !functions.empty())
    module.attrs().Set(key::kFunctions, std::move(functions));
  if (reading.tensors.external_count() > 0) module.attrs().Set(key::kExternalData, true);
  GRAFT_RETURN_IF_ERROR(Verify(module));
  return module;
}

absl::StatusOr<Module> ReadFile(const Registry& registry, const std::string& path) {
  GRAFT_ASSIGN_OR_RETURN(const FileContents file, LoadFile(path));
  absl::StatusOr<Module> module = Read(registry, file.bytes, file.owner, {.path = path});
  if (!module.ok()) return Within(module.status(), path);
  return module;
}

}  // namespace graft::onnx
