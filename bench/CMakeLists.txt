find_package(benchmark REQUIRED)

graft_program(rewrite_bench SOURCES hard_shapes.cc throughput.cc
              LIBRARIES graft::core benchmark::benchmark_main)
