target_sources(graft_patterns PRIVATE
  list.cc
)
