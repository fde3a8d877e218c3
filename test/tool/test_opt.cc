// graft-opt with passes for the tests in test/runtime: wrong ones, and ones that partition.

#include <string>
#include <utility>

#include "graft/graft.h"
#include "graft/tflite/calls.h"
#include "graft/tool/tool.h"

namespace graft {
namespace {

Pass SwapRelu(const std::string& name, const std::string& op, Exactness exactness) {
  const auto x = wildcard();
  Rule rule(name, is_op("tfl.relu")(x), [=](const Match& match, Edit& edit) {
    edit.Replace(match.root(), edit.Op(op, {match[x]}, {}, match.root().type()));
    return Accept(exactness);
  });
  return {.name = name, .stages = {{.rules = {std::move(rule)}}}};
}

Pass OutlineAddRelu(std::string name, const CallBuilder& call) {
  const auto function = [call](Module& module, Context& /*context*/) {
    const auto pattern = is_op("tfl.relu")(is_op("tfl.add")(wildcard(), wildcard()));
    return Partition(module, pattern, {.name = "test.add_relu", .call = call}).status();
  };
  return {.name = std::move(name), .stages = {{.function = function}}};
}

std::string ListOperators(const Graph& body) {
  std::string list;
  for (const Node node : body.operators()) list += node.op().name + '\0';
  return list;
}

absl::Status AddPasses(tool::Setup& setup) {
  const auto inline_calls = [](Module& module, Context&) { return Inline(module).status(); };
  for (const Pass& pass : {
           SwapRelu("SwapReluForNeg", "tfl.neg", Exactness::kExact),
           SwapRelu("SwapReluLossily", "tfl.neg", Exactness::kLossy),
           SwapRelu("SwapReluForUnknown", "tfl.custom.Unknown", Exactness::kExact),
           OutlineAddRelu("OutlineAsComposite", tflite::CompositeCall()),
           OutlineAddRelu("OutlineAsCustom", tflite::CustomCall(ListOperators)),
           Pass{.name = "InlineCalls", .stages = {{.function = inline_calls}}},
       }) {
    GRAFT_RETURN_IF_ERROR(setup.passes.Register(pass));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace graft

int main(int argc, char** argv) { return graft::tool::Main(argc, argv, graft::AddPasses); }
