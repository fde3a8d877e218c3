find_package(nlohmann_json REQUIRED)

graft_library(relay
  SOURCES
    binding.cc
    constant_pool.cc
    cursor.cc
    expr_parser.cc
    frame.cc
    lexer.cc
    meanings/arithmetic.cc
    meanings/layers.cc
    meanings/meanings.cc
    meanings/moves.cc
    meanings/sketches.cc
    metadata.cc
    metadata_json.cc
    ndarray.cc
    nesting.cc
    op_tools.cc
    ops.cc
    ops_creating.cc
    ops_elementwise.cc
    ops_image.cc
    ops_linear.cc
    ops_quantizing.cc
    ops_reducing.cc
    ops_reshaping.cc
    ops_slicing.cc
    parser.cc
    reader.cc
    spelling.cc
    terms.cc
    text.cc
    typing.cc
    window.cc
    writer.cc
  PUBLIC graft::core graft::meaning
  PRIVATE
    absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::str_format
    absl::strings $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
