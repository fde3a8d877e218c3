graft_library(check
  SOURCES
    build.cc
    check_rule.cc
    checker.cc
    data.cc
    generator.cc
    samples.cc
    trial.cc
    use.cc
  PUBLIC graft::meaning
  PRIVATE absl::flat_hash_map absl::flat_hash_set absl::str_format absl::strings)
