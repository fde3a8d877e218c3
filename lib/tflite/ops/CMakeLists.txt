set(kernels
  activation_kernels.cc
  arithmetic_kernels.cc
  control_kernels.cc
  conversion_kernels.cc
  image_kernels.cc
  indexing_kernels.cc
  kernels.cc
  layer_kernels.cc
  layout_kernels.cc
  normalization_kernels.cc
  partial_values.cc
  recurrent_kernels.cc
  reduction_kernels.cc)
target_sources(graft_tflite PRIVATE
  ${kernels}
  arithmetic_types.cc
  control_types.cc
  geometry.cc
  indexing_types.cc
  layer_types.cc
  layout_types.cc
  operands.cc
  semantics.cc)
# An operator's kernel and its type rule have the same name, so they are compiled apart.
set_source_files_properties(${kernels} TARGET_DIRECTORY graft_tflite PROPERTIES UNITY_GROUP kernels)
target_link_libraries(graft_tflite PRIVATE graft::eval absl::function_ref)
