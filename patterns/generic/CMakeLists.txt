graft_library(generic_patterns PUBLIC_HEADERS_ONLY
  SOURCES
    algebra.cc
    branches.cc
    broadcasts.cc
    callers.cc
    captures.cc
    casts.cc
    clamps.cc
    composites.cc
    constant_propagation.cc
    dead_code.cc
    debug_info.cc
    duplicates.cc
    input_shapes.cc
    keep_tensors.cc
    list.cc
    loops.cc
    lowerings/formulas.cc
    lowerings/layers.cc
    lowerings/legalize.cc
    lowerings/moves.cc
    lowerings/ranks.cc
    memory/cuttings.cc
    memory/flow.cc
    memory/passes.cc
    memory/stripes.cc
    no_ops.cc
    optimize.cc
    padding.cc
    regions.cc
    reshapes.cc
    shape_analysis.cc
    shapes.cc
    slices.cc
    symbols.cc
    transposes.cc
    weights.cc
  PUBLIC graft::meaning graft::memory
  PRIVATE absl::flat_hash_map absl::flat_hash_set absl::hash absl::strings)
target_include_directories(graft_generic_patterns PRIVATE ..)
