graft_library(memory
  SOURCES allocate.cc blocks.cc order.cc usage.cc
  PUBLIC graft::core
  PRIVATE absl::flat_hash_map absl::flat_hash_set absl::strings)
