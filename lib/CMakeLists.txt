graft_library(core
  SOURCES
    ir/analysis.cc
    ir/attr.cc
    ir/dot.cc
    ir/elements.cc
    ir/graph.cc
    ir/infer.cc
    ir/module.cc
    ir/node.cc
    ir/op.cc
    ir/parser.cc
    ir/printer.cc
    ir/scanner.cc
    ir/spelling.cc
    ir/storage.cc
    ir/tensor.cc
    ir/type.cc
    ir/verify.cc
  PUBLIC absl::inlined_vector absl::status absl::statusor
  PRIVATE absl::flat_hash_map absl::flat_hash_set absl::hash absl::strings)

if(NOT GRAFT_CORE_ONLY)
  add_subdirectory(tflite)
endif()
