find_package(FlatBuffers REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
set(schema_headers
  ${generated}/tflite/schema_generated.h ${generated}/tflite/schema_bfbs_generated.h)
add_custom_command(
  OUTPUT ${schema_headers}
  COMMAND flatbuffers::flatc --cpp --scoped-enums --bfbs-gen-embed --bfbs-builtins --no-warnings
          -o ${generated}/tflite ${CMAKE_CURRENT_SOURCE_DIR}/schema.fbs
  DEPENDS schema.fbs
  VERBATIM)

graft_library(tflite
  SOURCES
    ${schema_headers}
    archive.cc
    builtins.cc
    calls.cc
    checks.cc
    flex_options.cc
    graph_reader.cc
    graph_writer.cc
    input_file.cc
    meanings/arithmetic.cc
    meanings/layers.cc
    meanings/layout.cc
    meanings/moves.cc
    meanings/sketches.cc
    metadata.cc
    micro/arena.cc
    micro/usage.cc
    ops.cc
    options.cc
    output_file.cc
    overwrites.cc
    prepare.cc
    reader.cc
    signatures.cc
    sparse.cc
    stored_shapes.cc
    tensor_reader.cc
    tensor_writer.cc
    versions.cc
    writer.cc
  PUBLIC graft::core graft::meaning graft::memory
  PRIVATE graft::support absl::flat_hash_map absl::strings)
# Only the headers of FlatBuffers are used.
target_include_directories(graft_tflite SYSTEM PRIVATE ${generated}
  $<TARGET_PROPERTY:flatbuffers::flatbuffers_shared,INTERFACE_INCLUDE_DIRECTORIES>)

add_subdirectory(ops)
add_subdirectory(targets)
# Or else flexbuffers would need the library, to parse numbers that are never parsed here.
set_source_files_properties(flex_options.cc PROPERTIES
  COMPILE_DEFINITIONS FLATBUFFERS_LOCALE_INDEPENDENT=0 SKIP_UNITY_BUILD_INCLUSION ON)
