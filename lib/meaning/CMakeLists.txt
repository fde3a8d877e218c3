graft_library(meaning
  SOURCES
    builders.cc
    definitions.cc
    equation.cc
    guards.cc
    layout.cc
    permutation.cc
    sketch.cc
    spellings.cc
    stage.cc
    syntax.cc
  PUBLIC graft::core graft::eval
  PRIVATE absl::flat_hash_map absl::flat_hash_set absl::strings)
