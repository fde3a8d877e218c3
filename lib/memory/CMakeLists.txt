graft_library(memory
  SOURCES allocate.cc blocks.cc order.cc packing.cc usage.cc
  PUBLIC graft::core
  PRIVATE absl::flat_hash_map absl::flat_hash_set absl::strings)
