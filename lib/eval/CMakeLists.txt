find_package(Eigen3 REQUIRED NO_MODULE)

graft_library(eval
  SOURCES
    calls.cc
    cells.cc
    compare.cc
    conversion.cc
    convolution.cc
    elementwise.cc
    evaluator.cc
    facts.cc
    fixed_point.cc
    gemm.cc
    movement.cc
    numbers.cc
    partial.cc
    reduction.cc
    tensors.cc
  PUBLIC graft::core
  PRIVATE absl::function_ref absl::str_format absl::strings $<BUILD_INTERFACE:Eigen3::Eigen>)
