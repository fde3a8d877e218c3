find_package(benchmark REQUIRED)

graft_program(rewrite_bench SOURCES hard_shapes.cc throughput.cc
              LIBRARIES graft::core benchmark::benchmark_main)

if(TARGET graft::relay)
  graft_program(relay_read_bench SOURCES relay_read.cc LIBRARIES graft::relay)
endif()

if(TARGET graft::patterns)
  target_sources(rewrite_bench PRIVATE duplicates.cc)
  target_link_libraries(rewrite_bench PRIVATE graft::patterns)
endif()
