# Local headers are reached as "generic/...", "tflite/..." and so on.
add_subdirectory(generic)
add_subdirectory(onnx)
add_subdirectory(relay)
add_subdirectory(tflite)

graft_library(patterns PUBLIC_HEADERS_ONLY
  SOURCES passes.cc
  PUBLIC graft::check graft::onnx_patterns graft::relay_patterns graft::tflite_patterns)
