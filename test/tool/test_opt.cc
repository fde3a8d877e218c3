// graft-opt with passes for the tests in test/runtime: wrong ones, and ones that partition.
// It also has a format of its own.

#include <span>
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

// A file that holds the name of one operator, which acts on four floats.
tool::Format OneOperator() {
  using Format = tool::Format;
  const auto text_of = [](Format::Bytes file) {
    return std::string(reinterpret_cast<const char*>(file.data()), file.size());
  };
  return {.name = "one operator",
          .ending = ".op",
          .recognizes = [=](Format::Bytes file) { return text_of(file).starts_with("tfl."); },
          .read =
              [=](const Registry& ops, Format::Bytes file, const auto&, const Format::Options&) {
                return ParseText(ops, "graft 1 tflite\ngraph @main(%x: f32[4]) {\n%y = " +
                                          text_of(file) + "(%x)\nreturn %y\n}");
              },
          .write =
              [](const Module& module, const Format::Sink& sink, const Format::Options&) {
                return sink(std::as_bytes(std::span(module.graph(0).operators()[0].op().name)));
              }};
}

absl::Status AddPasses(tool::Setup& setup) {
  setup.formats.push_back(OneOperator());
  const auto inline_calls = [](Module& module, Context&) { return Inline(module).status(); };
  for (const Pass& pass : {
           SwapRelu("SwapReluForNeg", "tfl.neg", Exactness::kExact),
           SwapRelu("SwapReluLossily", "tfl.neg", Exactness::kLossy),
           SwapRelu("SwapReluForUnknown", "tfl.custom.Unknown", Exactness::kExact),
           OutlineAddRelu("OutlineAsComposite", tflite::CompositeCall()),
           OutlineAddRelu("OutlineAsCustom", tflite::CustomCall(ListOperators)),
           // It takes the place of the built-in pass of that name.
           Pass{.name = "InlineCalls", .stages = {{.function = inline_calls}}},
       }) {
    GRAFT_RETURN_IF_ERROR(setup.passes.Register(pass));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace graft

int main(int argc, char** argv) { return graft::tool::Main(argc, argv, graft::AddPasses); }
