graft_library(patterns PUBLIC_HEADERS_ONLY
  SOURCES optimize.cc passes.cc
  PUBLIC graft::core
  PRIVATE
    $<TARGET_NAME_IF_EXISTS:graft::eval>
    $<TARGET_NAME_IF_EXISTS:graft::relay>
    $<TARGET_NAME_IF_EXISTS:graft::tflite>
    absl::flat_hash_map absl::flat_hash_set absl::hash absl::str_format absl::strings)
# Local headers are reached as "generic/...", "tflite/..." and "relay/...".
target_include_directories(graft_patterns PRIVATE .)

add_subdirectory(generic)
add_subdirectory(relay)
add_subdirectory(tflite)
