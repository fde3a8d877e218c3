target_sources(graft_patterns PRIVATE
  branches.cc
  callers.cc
  constant_propagation.cc
  dead_code.cc
  duplicates.cc
  input_shapes.cc
  keep_tensors.cc
  list.cc
  reshapes.cc
  shape_analysis.cc
  shapes.cc
  support.cc
)
