#include "test/fuzz/targets.h"

#include <cstdlib>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "graft/ir/analysis.h"
#include "graft/ir/text.h"
#include "graft/onnx/onnx.h"
#include "graft/pass/pipeline.h"
#include "graft/patterns/passes.h"
#include "graft/relay/relay.h"
#include "graft/tflite/tflite.h"

namespace graft::fuzz {
namespace {

void Require(bool holds, std::string_view promise, const absl::Status& status = {}) {
  if (holds) return;
  std::cerr << "broken promise: " << promise << "\n" << status << "\n";
  std::abort();
}

void Require(const absl::Status& status, std::string_view promise) {
  Require(status.ok(), promise, status);
}

struct Registries {
  Registries() {
    Require(tflite::RegisterOps(ops), "operators register");
    Require(onnx::RegisterOps(ops), "operators register");
    Require(relay::RegisterOps(ops), "operators register");
    Require(patterns::RegisterPasses(passes), "passes register");
  }

  Registry ops;
  PassRegistry passes;
};

const Registries& Known() {
  static const Registries registries;
  return registries;
}

std::span<const std::byte> Bytes(std::string_view text) { return std::as_bytes(std::span(text)); }

// Writing may refuse a module. `is_from_tflite` says that it holds only what such a file can.
void WriteEveryWay(const Module& module, bool is_from_tflite) {
  Require(Verify(module), "modules stay valid");
  ToDot(module);
  const std::string text = ToText(module);
  const absl::StatusOr<Module> parsed = ParseText(Known().ops, text);
  if (is_from_tflite) Require(parsed.status(), "printed text parses");
  Require(!parsed.ok() || ToText(*parsed) == text, "parsed text prints the same");
  if (module.dialect() == relay::kDialect) relay::Write(module).IgnoreError();

  if (const absl::StatusOr<std::string> model = onnx::Write(module); model.ok())
    onnx::Read(Known().ops, Bytes(*model)).IgnoreError();
  const absl::StatusOr<std::string> file = tflite::Write(module);
  if (!file.ok()) return;
  const absl::StatusOr<Module> again = tflite::Read(Known().ops, Bytes(*file));
  if (!is_from_tflite) return;
  Require(again.status(), "a written file can be read");
  Require(tflite::Write(*again) == file, "reading and writing a written file changes nothing");
}

// The size of the input chooses among the passes, which keeps each run short.
std::vector<std::string> PassesFor(size_t size) {
  if (size % 4 < 2) return patterns::OptimizePasses();
  if (size % 4 == 2) return {"ShapeInference", "ConstantPropagation", "DeadCodeElimination"};
  const std::vector<const Pass*> all = Known().passes.passes();
  return {all[size / 4 % all.size()]->name};
}

bool Exercise(absl::StatusOr<Module> module, std::string_view input) {
  if (!module.ok()) return false;
  const bool is_from_tflite =
      module->dialect() == tflite::kDialect && tflite::IsModel(Bytes(input));
  WriteEveryWay(*module, is_from_tflite);
  const absl::Status status =
      RunPasses(*module, Known().passes, PassesFor(input.size()), {.skip_other_dialects = true})
          .status();
  Require(!absl::IsInternal(status), "passes meet no internal error", status);
  WriteEveryWay(*module, /*is_from_tflite=*/false);
  return true;
}

}  // namespace

bool Tflite(std::string_view input) {
  return Exercise(tflite::Read(Known().ops, Bytes(input)), input);
}

bool Onnx(std::string_view input) {
  absl::StatusOr<Module> module = onnx::Read(Known().ops, Bytes(input));
  if (const auto file = module.ok() ? onnx::Write(*module) : module.status(); file.ok())
    Require(onnx::Read(Known().ops, Bytes(*file)).status(), "a written file can be read");
  return Exercise(std::move(module), input);
}

bool Text(std::string_view input) { return Exercise(ParseText(Known().ops, input), input); }

bool Relay(std::string_view input) {
  relay::IsModel(input);
  relay::StripComments(input);
  return Exercise(relay::Read(Known().ops, input), input);
}

bool Params(std::string_view input) {
  constexpr std::string_view kModel =
      "def @main(%x: Tensor[(2), float32], %w) { add(%x, multiply(%w, %w)) }";
  return Exercise(relay::Read(Known().ops, kModel, {.params = Bytes(input)}), input);
}

}  // namespace graft::fuzz
