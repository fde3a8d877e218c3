#include "lib/onnx/functions.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "graft/ir/limits.h"
#include "graft/ir/status.h"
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
class Fingerprint {
 public:
  int64_t value() const { return static_cast<int64_t>(hash_ >> 1U); }

  void Mix(const Graph& graph, int depth) {
    std::vector<int64_t> numbers(graph.id_limit());
    int64_t count = 0;
    const auto define = [&](Value value) {
      numbers[value.id()] = ++count, Mix(ToString(value.type()));
    };
    std::ranges::for_each(graph.inputs(), define);
    for (const ConstantValue constant : graph.constants())
      define(constant), Mix(AsText(constant.tensor().bytes()));
    for (const Node node : graph.operators()) {
      Mix(node.op().name);
      for (const Value operand : node.operands()) Mix(Cat(numbers[operand.id()]));
      for (const auto& [name, attr] : node.attrs()) {
        // Graphs are numbered anew when others go. A call has the fingerprint of its own callee.
        const std::vector<GraphRef> inner = GraphsIn({{name, attr}});
        Mix(name), Mix(inner.empty() ? ToString(attr) : "");
        for (size_t i = 0; i < inner.size() && !node.is(kCall) && depth < kMaxNesting; ++i)
          Mix(*graph.module()->Find(inner[i]), depth + 1);
      }
      std::ranges::for_each(node.results(), define);
    }
    for (const Output& output : graph.outputs()) Mix(Cat(numbers[output.value.id()]));
  }

 private:
  void Mix(std::string_view text) {
    for (const char c : text) hash_ = (hash_ ^ static_cast<uint8_t>(c)) * 0x100000001b3U;
    hash_ = (hash_ ^ text.size()) * 0x100000001b3U;
  }

  uint64_t hash_ = 0xcbf29ce484222325U;
};

bool CallsAreAsRead(const Graph& graph, int depth) {
  for (const Node node : graph.operators()) {
    for (const GraphRef ref : GraphsIn(node.attrs())) {
      const Graph& inner = *graph.module()->Find(ref);
      if (node.is(kCall) && node.attr(key::kFingerprint) != Attr(FingerprintOf(inner)))
        return false;
      if (depth == kMaxNesting || !CallsAreAsRead(inner, depth + 1)) return false;
    }
  }
  return true;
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

// NOLINTNEXTLINE(misc-no-recursion): to at most kMaxNesting.
absl::StatusOr<int64_t> Functions::SizeOf(const GraphSource& graph, int depth) {
  if (depth > kMaxNesting) {
    return absl::ResourceExhaustedError(Cat("graphs and calls are nested more than ", kMaxNesting,
                                            " deep, as they are if a function calls itself"));
  }
  int64_t size = kNodesPerGraph + std::ssize(graph.nodes);
  for (const NodeSource& node : graph.nodes) {
    GRAFT_ASSIGN_OR_RETURN(const FunctionSource* function, Find(node));
    if (function != nullptr) {
      int64_t& known = entries_[{node.domain, node.type, node.overload}].size;
      if (known == 0) {
        GRAFT_ASSIGN_OR_RETURN(known, SizeOf(function->body, depth + 1));
      }
      size += known;
    }
    for (const AttributeSource& attribute : node.attributes) {
      for (const GraphSource& inner : attribute.graphs) {
        GRAFT_ASSIGN_OR_RETURN(const int64_t more, SizeOf(inner, depth + 1));
        size += more;
      }
    }
    size = std::min(size, kMaxElements);
  }
  return size;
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
  Fingerprint fingerprint;
  fingerprint.Mix(graph, 0);
  return fingerprint.value();
}

bool IsAsRead(Node call, const Graph& callee) {
  return call.attr(key::kFingerprint) == Attr(FingerprintOf(callee)) && CallsAreAsRead(callee, 0);
}

std::optional<int64_t> VersionIn(const Attr& imports, std::string_view domain) {
  for (const Attr& entry : imports.as_list()) {
    const std::vector<Attr> parts = entry.as_list();
    if (parts.size() == 2 && parts[0].as_string() == domain) return parts[1].as_int();
  }
  return std::nullopt;
}

}  // namespace graft::onnx
