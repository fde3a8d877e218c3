target_sources(graft_patterns PRIVATE
  constant_propagation.cc
  dead_code.cc
  duplicates.cc
  input_shapes.cc
  keep_tensors.cc
  list.cc
  shape_analysis.cc
  shapes.cc
  support.cc
)
