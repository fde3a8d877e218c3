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
    builtins.cc
    ops.cc
    options.cc
    sparse.cc
  PUBLIC graft::core
  PRIVATE absl::flat_hash_map absl::strings)
# Only the headers of FlatBuffers are used.
target_include_directories(graft_tflite SYSTEM PRIVATE ${generated}
  $<TARGET_PROPERTY:flatbuffers::flatbuffers_shared,INTERFACE_INCLUDE_DIRECTORIES>)
