#include "lib/tflite/signatures.h"

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "graft/rewrite/edit.h"
#include "lib/support/strings.h"
#include "lib/tflite/keys.h"

namespace graft::tflite {
namespace {

// The names of `ports` in a signature. Those that have none get one in their annotations.
std::vector<Attr> NamePorts(const Attr& signature, std::vector<Output>& ports) {
  std::vector<Attr> names;
  std::set<std::string> taken;
  std::vector<Output*> unnamed;
  for (Output& port : ports) {
    const std::vector<Attr> pairs = port.annotations[key::kSignature].as_list();
    const size_t before = names.size();
    for (size_t i = 1; i < pairs.size(); i += 2) {
      if (pairs[i - 1] == signature && taken.emplace(pairs[i].as_string()).second)
        names.push_back(pairs[i]);
    }
    if (names.size() == before) unnamed.push_back(&port);
  }
  for (Output* port : unnamed) {
    std::string name = port->name;
    for (size_t n = names.size(); !taken.insert(name).second; ++n) name = Cat(port->name, "_", n);
    std::vector<Attr> pairs = port->annotations[key::kSignature].as_list();
    pairs.insert(pairs.end(), {signature, names.emplace_back(name)});
    port->annotations.Set(key::kSignature, std::move(pairs));
  }
  return names;
}

}  // namespace

absl::Status RestateSignatures(Module& module, Graph& graph) {
  std::vector<Attr> signatures = module.attrs()[key::kSignatures].as_list();
  if (signatures.empty()) return absl::OkStatus();
  std::vector<Output> inputs, outputs = graph.outputs();
  for (const Value input : graph.inputs()) {
    inputs.push_back({input, std::string(input.name()), input.annotations()});
  }
  for (Attr& signature : signatures) {
    // Its key, its graph, and the names of its inputs and its outputs.
    std::vector<Attr> fields = signature.as_list();
    if (fields.size() < 4 || fields[1] != Attr(module.RefOf(graph))) continue;
    fields[2] = NamePorts(fields[0], inputs);
    fields[3] = NamePorts(fields[0], outputs);
    signature = std::move(fields);
  }
  module.attrs().Set(key::kSignatures, std::move(signatures));
  return ApplyEdit(graph, [&](Edit& edit) {
    for (const Output& input : inputs) edit.SetAnnotations(input.value, input.annotations);
    for (int i = 0; i < graph.num_outputs(); ++i) {
      edit.RemoveOutput(i);
      edit.AddOutput(outputs[i]);
    }
    return Accept(Exactness::kInterface);
  });
}

}  // namespace graft::tflite
