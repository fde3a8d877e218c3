target_sources(graft_tflite PRIVATE
  arithmetic_types.cc
  control_types.cc
  geometry.cc
  indexing_types.cc
  layer_types.cc
  layout_types.cc
  operands.cc
  partial_values.cc
  semantics.cc)
target_link_libraries(graft_tflite PRIVATE graft::eval)
