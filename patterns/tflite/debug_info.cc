#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "graft/graft.h"
#include "tflite/families.h"

namespace graft::patterns::tfl {
namespace {

std::vector<Value> ValuesOf(const Graph& graph) {
  std::vector<Value> values = graph.inputs();
  for (const Value constant : graph.constants()) values.push_back(constant);
  for (const Node node : graph.operators()) {
    for (const Value result : node.results()) values.push_back(result);
  }
  return values;
}

// Gives each tensor that no caller can ask for a name like "t7", unless its own is as short.
void ShortenNames(Graph& graph, bool is_exported) {
  const std::vector<Value> values = ValuesOf(graph);
  absl::flat_hash_set<std::string> taken;
  absl::flat_hash_set<Value> outputs;
  for (const Value value : values) taken.emplace(value.name());
  for (const Output& output : graph.outputs()) {
    taken.insert(output.name);
    outputs.insert(output.value);
  }
  const size_t short_size = absl::StrCat("t", 2 * values.size()).size();
  int64_t next = 0;
  for (const Value value : values) {
    if ((is_exported && value.is_input()) || outputs.contains(value)) continue;
    if (value.name().size() <= short_size) continue;
    while (taken.contains(absl::StrCat("t", next))) ++next;
    graph.SetName(value, absl::StrCat("t", next++));
  }
}

void DropDebugMetadata(Module& module) {
  // Each entry is [name, bytes].
  std::vector<Attr> entries = module.attrs()["metadata"].as_list();
  const size_t dropped = std::erase_if(entries, [](const Attr& entry) {
    const std::vector<Attr> parts = entry.as_list();
    return !parts.empty() && parts[0].as_string() == "debug_metadata";
  });
  if (dropped != 0) module.attrs().Set("metadata", entries);
  if (entries.empty()) module.attrs().Erase("metadata");
}

absl::Status Strip(Module& module, Context& /*context*/) {
  for (int i = 0; i < module.num_graphs(); ++i) {
    Graph& graph = module.graph(i);
    graph.attrs().Erase("debug_metadata_index");
    ShortenNames(graph, module.is_exported(graph));
  }
  DropDebugMetadata(module);
  return absl::OkStatus();
}

absl::Status DropUnread(Module& module, Context& /*context*/) {
  for (int i = 0; i < module.num_graphs(); ++i) {
    Graph& graph = module.graph(i);
    for (const Value value : ValuesOf(graph)) {
      Attrs annotations = value.annotations();
      annotations.Erase("min"), annotations.Erase("max");
      graph.SetAnnotations(value, annotations);
      if (!value.is_input() && !value.is_output()) graph.SetName(value, "");
    }
  }
  module.attrs().Set("shares_vectors", true);
  return absl::OkStatus();
}

}  // namespace

Pass StripForMicro() {
  return {.name = "StripForMicro",
          .index = 175,
          .description =
              "Drops inner names, min and max, which TFLite Micro never reads, and stores equal "
              "vectors once",
          .stages = {{.dialect = "tflite", .function = DropUnread}},
          .post_hooks = {"StripDebugInfo"},
          .gives_way = true};
}

Stage DebugInfoStage() { return {.dialect = "tflite", .function = Strip}; }

}  // namespace graft::patterns::tfl
