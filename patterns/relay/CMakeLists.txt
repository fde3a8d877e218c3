target_sources(graft_patterns PRIVATE
  debug_info.cc
  linear.cc
  list.cc
  padding.cc
  qnn.cc
  scales.cc
  simplify.cc
  support.cc
)
