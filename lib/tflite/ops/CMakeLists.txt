target_sources(graft_tflite PRIVATE
  activation_kernels.cc
  arithmetic_kernels.cc
  arithmetic_types.cc
  control_kernels.cc
  control_types.cc
  conversion_kernels.cc
  geometry.cc
  image_kernels.cc
  indexing_kernels.cc
  indexing_types.cc
  kernels.cc
  layer_kernels.cc
  layer_types.cc
  layout_kernels.cc
  layout_types.cc
  normalization_kernels.cc
  operands.cc
  partial_values.cc
  recurrent_kernels.cc
  reduction_kernels.cc
  semantics.cc)
target_link_libraries(graft_tflite PRIVATE graft::eval absl::function_ref)
