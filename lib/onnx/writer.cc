#include "lib/onnx/writer.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graft/ir/analysis.h"
#include "graft/ir/status.h"
#include "graft/onnx/onnx.h"
#include "lib/onnx/functions.h"
#include "lib/onnx/graph_writer.h"
#include "lib/onnx/keys.h"
#include "lib/onnx/opsets.h"
#include "lib/onnx/types.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

constexpr int64_t kDefaultIrVersion = 11;
constexpr int64_t kIrOfUnlistedWeights = 4;
constexpr int64_t kIrOfFunctions = 8;

bool IsResized(Value input) {
  const Attrs& annotations = input.annotations();
  return IsStated(annotations) && input.shape().has_rank() &&
         input.shape() != StatedShape(annotations);
}

int64_t IrVersionOf(const Module& module) {
  const Attr& stated = module.attrs()[key::kIrVersion];
  if (stated.is_none()) return kDefaultIrVersion;
  for (int i = 0; i < module.num_graphs() && stated.as_int() < kIrOfFunctions; ++i) {
    const auto is_new_call = [](Node node) {
      return node.is(kCall) && node.attr(key::kFingerprint).is_none();
    };
    if (std::ranges::any_of(module.graph(i).operators(), is_new_call)) return kIrOfFunctions;
  }
  return stated.as_int();
}

// Those that the file had, and one for each further domain of the operators written.
void AddImports(const Writing& writing, Tag tag, Message& message) {
  const Attrs& attrs = writing.module.attrs();
  const auto add = [&](std::string_view domain, int64_t version) {
    message.Add(tag, Message().Add(tag::opset::kDomain, domain).Add(tag::opset::kVersion, version));
  };
  if (attrs.Find(key::kOpset) != nullptr || attrs.Find(key::kImports) == nullptr ||
      writing.domains.contains(""))
    add("", OpsetOf(&writing.module));
  std::set<std::string> missing = writing.domains;
  missing.erase("");
  for (const Attr& entry : attrs[key::kImports].as_list()) {
    const std::vector<Attr> parts = entry.as_list();
    if (parts.size() != 2) continue;
    add(parts[0].as_string(), parts[1].as_int());
    missing.erase(std::string(parts[0].as_string()));
  }
  for (const std::string& domain : missing)
    add(domain, VersionIn(attrs[key::kFunctionImports], domain).value_or(1));
}

}  // namespace

absl::StatusOr<Message> WriteModel(const Module& module, TensorWriter& tensors) {
  if (module.dialect() != kDialect)
    return Invalid("a ", module.dialect().empty() ? "plain" : module.dialect(),
                   " model cannot be written as ONNX");
  if (module.num_graphs() == 0) return Invalid("the module has no graph");
  GRAFT_RETURN_IF_ERROR(Verify(module));
  const int64_t ir_version = IrVersionOf(module);
  Writing writing = {.module = module,
                     .tensors = tensors,
                     .lists_weights = ir_version < kIrOfUnlistedWeights,
                     .is_resized = std::ranges::any_of(module.graph(0).inputs(), IsResized)};
  const std::vector<Attr> originals = module.attrs()[key::kFunctions].as_list();
  for (const Attr& function : originals)
    writing.function_names.Take(FindBytes(function.as_string(), tag::function::kName));

  Message model;
  model.Add(tag::model::kIrVersion, ir_version).Append(module.attrs()[key::kFields].as_string());
  GRAFT_ASSIGN_OR_RETURN(const Message graph, WriteMainGraph(writing));
  std::vector<Message> bodies;
  while (bodies.size() < writing.functions.size()) {
    const Graph& body = *writing.functions[bodies.size()].body;
    GRAFT_ASSIGN_OR_RETURN(bodies.emplace_back(), WriteBody(body, writing));
  }
  AddImports(writing, tag::model::kImport, model.Add(tag::model::kGraph, graph));
  for (const Attr& function : originals) model.Add(tag::model::kFunction, function.as_string());
  for (size_t i = bodies.size(); i-- > 0;) {
    bodies[i]
        .Add(tag::function::kName, writing.functions[i].name)
        .Add(tag::function::kDomain, writing.functions[i].domain);
    AddImports(writing, tag::function::kImport, bodies[i]);
    model.Add(tag::model::kFunction, bodies[i]);
  }
  return model;
}

absl::Status CheckSize(const Message& model) {
  if (model.size() <= kMostMessageBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      Cat("one .onnx file holds at most 2 GB, and this takes ", model.size(),
          " bytes; written to a path, weights go into a second file"));
}

absl::Status Write(const Module& module, const Sink& sink) {
  TensorWriter tensors;
  GRAFT_ASSIGN_OR_RETURN(const Message model, WriteModel(module, tensors));
  GRAFT_RETURN_IF_ERROR(CheckSize(model));
  return model.Drain(sink);
}

absl::StatusOr<std::string> Write(const Module& module) {
  std::string file;
  GRAFT_RETURN_IF_ERROR(Write(module, [&](std::span<const std::byte> bytes) {
    return file += AsText(bytes), absl::OkStatus();
  }));
  return file;
}

}  // namespace graft::onnx
