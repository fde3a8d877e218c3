# Local headers are reached as "generic/...", "tflite/..." and "relay/...".
add_subdirectory(generic)
add_subdirectory(relay)
add_subdirectory(tflite)

graft_library(patterns PUBLIC_HEADERS_ONLY
  SOURCES passes.cc
  PUBLIC graft::check graft::relay_patterns graft::tflite_patterns)
