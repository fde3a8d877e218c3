// A first rule, on a TFLite model: x - (-y) becomes x + y.
//
// Usage: first_rule INPUT.tflite OUTPUT.tflite, or without arguments a small model of its own.

#include <iostream>
#include <string>
#include <vector>

#include "graft/graft.h"
#include "graft/tflite/tflite.h"

namespace graft {
namespace {

constexpr const char* kSample = R"(graft 1 tflite
graph @main(%a: f32[4], %b: f32[4]) {
  %minus_b = tfl.neg(%b)
  %result = tfl.sub(%a, %minus_b) {fused_activation_function = "RELU"}
  return %result
})";

// x - neg(y) -> x + y
Rule SubtractNegation() {
  auto x = wildcard(), y = wildcard();
  auto sub = is_op("tfl.sub")(x, is_op("tfl.neg")(y)).has_dtype(DType::kFloat32);
  return Rule("SubtractNegation", sub, [=](const Match& match, Edit& edit) -> Outcome {
    // The attributes carry the fused activation over.
    return edit.Replace(match[sub], edit.Op("tfl.add", {match[x], match[y]}, match[sub].attrs()));
  });
}

absl::Status Run(const std::vector<std::string>& paths) {
  Registry registry;
  GRAFT_RETURN_IF_ERROR(tflite::RegisterOps(registry));
  GRAFT_ASSIGN_OR_RETURN(Module module, paths.empty() ? ParseText(registry, kSample)
                                                      : tflite::ReadFile(registry, paths[0]));
  GRAFT_ASSIGN_OR_RETURN(const RuleSet rules, RuleSet::Compile(registry, {SubtractNegation()}));

  Tracer tracer([](const std::string& commit) { std::cout << commit; });
  GRAFT_ASSIGN_OR_RETURN(const Report report, Rewrite(module, rules, {.observers = {&tracer}}));
  std::cout << "rewrites: " << report.commits << "\n";
  return paths.size() < 2 ? absl::OkStatus() : tflite::WriteFile(module, paths[1]);
}

}  // namespace
}  // namespace graft

int main(int argc, char** argv) {
  const absl::Status status = graft::Run({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
