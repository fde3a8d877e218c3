find_path(GRAFT_PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
if(NOT GRAFT_PROTOZERO_INCLUDE_DIR)
  message(FATAL_ERROR "graft::onnx needs protozero (on Debian: apt-get install libprotozero-dev)")
endif()

graft_library(onnx
  SOURCES
    attributes.cc
    files.cc
    functions.cc
    graph_reader.cc
    graph_writer.cc
    homes.cc
    meanings/arithmetic.cc
    meanings/layers.cc
    meanings/meanings.cc
    meanings/moves.cc
    meanings/pins.cc
    meanings/sketches.cc
    ops.cc
    ops/control.cc
    ops/elementwise.cc
    ops/indexing.cc
    ops/normalizations.cc
    ops/operands.cc
    ops/products.cc
    ops/quantizers.cc
    ops/recurrent.cc
    ops/reductions.cc
    ops/reshapes.cc
    ops/resizes.cc
    ops/slices.cc
    ops/table.cc
    ops/windows.cc
    opsets.cc
    reader.cc
    signatures.cc
    source.cc
    tensor_reader.cc
    tensor_writer.cc
    types.cc
    wire.cc
    writer.cc
  PUBLIC graft::core graft::meaning
  PRIVATE
    graft::support absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::strings)
target_include_directories(graft_onnx SYSTEM PRIVATE ${GRAFT_PROTOZERO_INCLUDE_DIR})
