graft_library(patterns PUBLIC_HEADERS_ONLY
  SOURCES
    check/checker.cc
    check/samples.cc
    optimize.cc
    passes.cc
    uint8/convert.cc
    uint8/weights.cc
  PUBLIC graft::core
  PRIVATE
    graft::eval graft::relay graft::tflite
    absl::flat_hash_map absl::flat_hash_set absl::hash absl::str_format absl::strings)
# Local headers are reached as "generic/...", "tflite/..." and "relay/...".
target_include_directories(graft_patterns PRIVATE .)

add_subdirectory(generic)
add_subdirectory(relay)
add_subdirectory(tflite)
