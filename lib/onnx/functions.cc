#include "lib/onnx/functions.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "graft/ir/text.h"
#include "lib/onnx/keys.h"
#include "lib/onnx/opsets.h"
#include "lib/onnx/wire.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

// NOLINTBEGIN(misc-no-recursion): graphs are nested to at most kMaxNesting.
bool MeansTheSame(const GraphSource& graph, int64_t opset, int64_t other) {
  for (const NodeSource& node : graph.nodes) {
    const int64_t version = VersionOf(node.type, opset);
    if (node.domain.empty() && (version == 0 || version != VersionOf(node.type, other)))
      return false;
    for (const AttributeSource& attribute : node.attributes) {
      for (const GraphSource& inner : attribute.graphs) {
        if (!MeansTheSame(inner, opset, other)) return false;
      }
    }
  }
  return true;
}

// FNV-1a, as the number must be the same in every process.
void Mix(const Graph& graph, int depth, uint64_t& hash) {
  for (const char c : ToText(graph, {.spans = false, .weights = false})) {
    hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001b3U;
  }
  for (const Node node : graph.operators()) {
    for (const GraphRef ref : GraphsIn(node.attrs())) {
      const Graph* inner = graph.module()->Find(ref);
      if (inner != nullptr && depth < kMaxNesting) Mix(*inner, depth + 1, hash);
    }
  }
}
// NOLINTEND(misc-no-recursion)

}  // namespace

absl::Status Functions::Add(std::string_view message) {
  const std::string_view name = FindBytes(message, tag::function::kName);
  const std::string_view domain = FindBytes(message, tag::function::kDomain);
  if (entries_
          .try_emplace({domain, name, FindBytes(message, tag::function::kOverload)}, Entry{message})
          .second)
    return absl::OkStatus();
  return Invalid("two functions are named ", Quoted(name), " in the domain ", Quoted(domain));
}

absl::StatusOr<const FunctionSource*> Functions::Find(const NodeSource& call) {
  const auto found = entries_.find({call.domain, call.type, call.overload});
  // A runtime prefers its own operator to a function of that name.
  if (found == entries_.end() || (call.domain.empty() && IsStandard(call.type))) return nullptr;
  Entry& entry = found->second;
  if (!entry.source) {
    GRAFT_ASSIGN_OR_RETURN(entry.source, ParseFunction(entry.message));
    entry.fits = AdoptImports(*entry.source);
  }
  // A graph that is passed to a function uses the caller's names.
  const auto has_graphs = [](const AttributeSource& each) { return !each.graphs.empty(); };
  const bool passes_graphs = std::ranges::any_of(call.attributes, has_graphs) ||
                             std::ranges::any_of(entry.source->defaults, has_graphs);
  return entry.fits && !passes_graphs ? &*entry.source : nullptr;
}

void Functions::Outdate(const NodeSource& call) {
  entries_[{call.domain, call.type, call.overload}].is_outdated = true;
}

std::vector<Attr> Functions::Messages() const {
  std::vector<std::string_view> messages;
  for (const auto& [name, entry] : entries_) {
    if (!entry.is_outdated) messages.push_back(entry.message);
  }
  std::ranges::sort(messages, {}, [](std::string_view message) { return message.data(); });
  return {messages.begin(), messages.end()};
}

bool Functions::AdoptImports(const FunctionSource& function) {
  Attrs& attrs = module_.attrs();
  for (const auto [domain, version] : function.imports) {
    if (domain.empty()) {
      if (attrs.Find(key::kOpset) == nullptr) attrs.Set(key::kOpset, version);
      const int64_t opset = OpsetOf(&module_);
      if (version != opset && !MeansTheSame(function.body, version, opset)) return false;
      continue;
    }
    std::optional<int64_t> known = VersionIn(attrs[key::kImports], domain);
    if (!known) known = VersionIn(attrs[key::kFunctionImports], domain);
    if (known.value_or(version) != version) return false;
    if (known) continue;
    std::vector<Attr> imports = attrs[key::kFunctionImports].as_list();
    imports.emplace_back(std::vector<Attr>{domain, version});
    attrs.Set(key::kFunctionImports, std::move(imports));
  }
  return true;
}

int64_t FingerprintOf(const Graph& graph) {
  uint64_t hash = 0xcbf29ce484222325U;
  Mix(graph, 0, hash);
  return static_cast<int64_t>(hash >> 1U);
}

std::optional<int64_t> VersionIn(const Attr& imports, std::string_view domain) {
  for (const Attr& entry : imports.as_list()) {
    const std::vector<Attr> parts = entry.as_list();
    if (parts.size() == 2 && parts[0].as_string() == domain) return parts[1].as_int();
  }
  return std::nullopt;
}

}  // namespace graft::onnx
