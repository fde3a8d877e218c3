// Lets Python tests and benchmarks drive the evaluator over standard input and output, so that
// thousands of cases need one process. test/runtime/evaluator.py is the other end.
//
//   load PATH           a .tflite, .onnx or .graft file, with fresh state
//   save PATH           as .tflite or .onnx
//   run N, N tensors    the main graph's outputs
//   infer N HIDE, N ... the same for types, which are tensors without bytes; HIDE hides constants
//   optimize EXACT      as --optimize does; a line per rule that fired
//   refusals            a line per built-in target that refuses the model, with the first reason
//   operators PREFIX    a line per operator: name, and whether it has a type rule and a kernel
//
// A tensor is a line "DTYPE RANK DIMS... BYTES" and those bytes. An answer is "ok N" and N items,
// or "error" and a line.

#include <fstream>
#include <iostream>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "graft/eval/evaluator.h"
#include "graft/eval/facts.h"
#include "graft/ir/analysis.h"
#include "graft/ir/status.h"
#include "graft/ir/text.h"
#include "graft/onnx/onnx.h"
#include "graft/patterns/passes.h"
#include "graft/tflite/targets.h"
#include "graft/tflite/tflite.h"

namespace graft::eval {
namespace {

using Items = std::vector<std::string>;

std::vector<Tensor> ReadTensors(int count) {
  std::vector<Tensor> tensors;
  for (int i = 0; i < count; ++i) {
    std::string dtype;
    int rank = 0;
    std::cin >> dtype >> rank;
    Dims dims(std::max(rank, 0));
    for (int64_t& dim : dims) std::cin >> dim;
    size_t size = 0;
    (std::cin >> size).ignore();
    std::vector<char> bytes(size);
    std::cin.read(bytes.data(), std::ssize(bytes));
    const Shape shape = rank < 0 ? Shape::Unranked() : Shape(dims);
    tensors.push_back(Tensor::Adopt(Type(*ParseDType(dtype), shape), std::move(bytes)));
  }
  return tensors;
}

std::string Item(const Type& type, std::span<const std::byte> bytes = {}) {
  std::ostringstream out;
  out << DTypeName(type.dtype()) << ' ' << type.rank();
  for (const int64_t dim : type.shape().dims()) out << ' ' << dim;
  out << ' ' << bytes.size() << '\n';
  out.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  return out.str();
}

class Server {
 public:
  Server(const Registry& registry, const PassRegistry& passes)
      : registry_(registry), passes_(passes) {}

  absl::StatusOr<Items> Serve(const std::string& command) {
    if (command == "operators") return Operators();
    if (command == "refusals") return Refusals();
    if (command == "optimize") return Optimize();
    if (command == "run" || command == "infer") {
      int count = 0;
      bool hides = false;
      std::cin >> count;
      if (command == "infer") std::cin >> hides;
      const std::vector<Tensor> inputs = ReadTensors(count);
      return command == "run" ? Run(inputs) : Infer(inputs, hides);
    }
    std::string path;
    std::getline(std::cin >> std::ws, path);
    GRAFT_RETURN_IF_ERROR(command == "load" ? Load(path) : Save(path));
    return Items();
  }

 private:
  absl::Status Load(const std::string& path) {
    std::ostringstream text;
    if (path.ends_with(".graft")) text << std::ifstream(path).rdbuf();
    GRAFT_ASSIGN_OR_RETURN(module_, path.ends_with(".graft")  ? ParseText(registry_, text.str())
                                    : path.ends_with(".onnx") ? onnx::ReadFile(registry_, path)
                                                              : tflite::ReadFile(registry_, path));
    runtime_ = Runtime({.max_result_bytes = 1 << 26});
    return Verify(*module_);
  }

  absl::Status Save(const std::string& path) const {
    GRAFT_ASSIGN_OR_RETURN(const std::string bytes, path.ends_with(".onnx")
                                                        ? onnx::Write(*module_)
                                                        : tflite::Write(*module_));
    std::ofstream(path, std::ios::binary) << bytes;
    return absl::OkStatus();
  }

  absl::StatusOr<Items> Run(const std::vector<Tensor>& inputs) {
    GRAFT_ASSIGN_OR_RETURN(const auto outputs, runtime_.Run(module_->graph(0), inputs));
    Items items;
    for (const Tensor& output : outputs) items.push_back(Item(output.type(), output.bytes()));
    return items;
  }

  absl::StatusOr<Items> Infer(const std::vector<Tensor>& inputs, bool hides) const {
    const Graph& graph = module_->graph(0);
    std::vector<Fact> facts(graph.id_limit());
    for (int i = 0; i < graph.num_inputs(); ++i) {
      facts[graph.input(i).id()].type = graph.input(i).type().WithShape(inputs[i].shape());
    }
    for (const Value constant : graph.constants()) {
      facts[constant.id()] = hides ? Fact{constant.type()} : Fact::Of(constant);
    }
    for (const Node node : graph.operators()) {
      for (const Value result : node.results()) facts[result.id()] = Fact::Of(result);
      if (node.op().infer == nullptr) continue;
      std::vector<Fact> operands;
      for (const Value operand : node.operands()) operands.push_back(facts[operand.id()]);
      GRAFT_ASSIGN_OR_RETURN(const std::vector<Fact> results, InferFacts(node, operands));
      for (int i = 0; i < node.num_results(); ++i) facts[node.result(i).id()] = results[i];
    }
    Items items;
    for (const Output& output : graph.outputs())
      items.push_back(Item(facts[output.value.id()].type));
    return items;
  }

  Items Refusals() const {
    Items items;
    for (const Target* target : {&tflite::LiteRtTarget(), &tflite::MicroTarget()}) {
      for (const auto& [node, reason] : target->Refusals(*module_, 1)) {
        items.push_back(target->name() + " " + node.op().name + ": " + reason + "\n");
      }
    }
    return items;
  }

  absl::StatusOr<Items> Optimize() {
    bool exact = false;
    std::cin >> exact;
    const PipelineOptions options = {.allow = exact ? Exactness::kExact : Exactness::kRounding};
    GRAFT_ASSIGN_OR_RETURN(
        const PipelineReport report,
        patterns::Optimize(*module_, passes_, patterns::OptimizePasses(), options));
    Items fired;
    for (const PassReport& pass : report.passes) {
      for (const RuleReport& rule : pass.report.rules) {
        if (rule.commits > 0) fired.push_back(rule.name + "\n");
      }
    }
    return fired;
  }

  Items Operators() const {
    std::string prefix;
    std::cin >> prefix;
    Items items;
    for (const OpDef* op : registry_.ops()) {
      if (op->has(Trait::kStorage) || !op->name.starts_with(prefix)) continue;
      items.push_back(op->name + (op->infer ? " 1" : " 0") + (op->kernel ? " 1\n" : " 0\n"));
    }
    return items;
  }

  const Registry& registry_;
  const PassRegistry& passes_;
  std::optional<Module> module_;
  Runtime runtime_;
};

}  // namespace
}  // namespace graft::eval

int main() {
  std::ios::sync_with_stdio(false);
  graft::Registry registry;
  graft::PassRegistry passes;
  if (!graft::tflite::RegisterOps(registry).ok() || !graft::onnx::RegisterOps(registry).ok() ||
      !graft::patterns::RegisterPasses(passes).ok())
    return 1;
  graft::eval::Server server(registry, passes);
  for (std::string command; std::cin >> command; std::cout.flush()) {
    const absl::StatusOr<graft::eval::Items> items = server.Serve(command);
    if (!items.ok()) {
      std::cout << "error\n" << items.status() << '\n';
      continue;
    }
    std::cout << "ok " << items->size() << '\n';
    for (const std::string& item : *items) std::cout << item;
  }
}
