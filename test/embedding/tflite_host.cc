// A host that optimizes a .tflite file, and has a `tflite` namespace of its own.

#include <iostream>
#include <span>
#include <string>

#include "graft/graft.h"
#include "graft/patterns/passes.h"
#include "graft/tflite/tflite.h"

namespace tflite {
struct Model {
  std::string bytes;
};
}  // namespace tflite

namespace {

absl::StatusOr<tflite::Model> Optimize(const std::string& path) {
  graft::Registry ops;
  GRAFT_RETURN_IF_ERROR(graft::tflite::RegisterOps(ops));

  GRAFT_ASSIGN_OR_RETURN(graft::Module module, graft::tflite::ReadFile(ops, path));
  const int64_t before = graft::CountOperators(module);
  GRAFT_RETURN_IF_ERROR(graft::patterns::Optimize(module).status());
  if (graft::CountOperators(module) >= before) return absl::InternalError("nothing was gained");
  GRAFT_ASSIGN_OR_RETURN(std::string bytes, graft::tflite::Write(module));
  return tflite::Model{std::move(bytes)};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const absl::StatusOr<tflite::Model> model = Optimize(argv[1]);
  std::cout << model.status() << "\n";
  return model.ok() && graft::tflite::IsModel(std::as_bytes(std::span(model->bytes))) ? 0 : 1;
}
