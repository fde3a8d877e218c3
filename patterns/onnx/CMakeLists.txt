graft_library(onnx_patterns PUBLIC_HEADERS_ONLY
  SOURCES
    file.cc
    list.cc
    operators.cc
    scatters.cc
    sequences.cc
    shapes.cc
  PUBLIC graft::generic_patterns graft::onnx
  PRIVATE absl::strings)
target_include_directories(graft_onnx_patterns PRIVATE ..)
