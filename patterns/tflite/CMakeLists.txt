graft_library(tflite_patterns PUBLIC_HEADERS_ONLY
  SOURCES
    activations.cc
    assumptions.cc
    conversions.cc
    debug_info.cc
    interface.cc
    linear_forms.cc
    list.cc
    lowerings/products.cc
    lowerings/stage.cc
    lowerings/windows.cc
    no_ops.cc
    padding.cc
    requantization.cc
    reshapes.cc
    slices.cc
    uint8/convert.cc
    uint8/weights.cc
  PUBLIC graft::generic_patterns graft::tflite
  PRIVATE absl::flat_hash_map absl::flat_hash_set absl::hash absl::strings)
target_include_directories(graft_tflite_patterns PRIVATE ..)
