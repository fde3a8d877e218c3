find_package(benchmark REQUIRED)

graft_program(rewrite_bench SOURCES hard_shapes.cc throughput.cc
              LIBRARIES graft::core benchmark::benchmark_main)

if(NOT GRAFT_CORE_ONLY)
  target_sources(rewrite_bench PRIVATE duplicates.cc)
  target_link_libraries(rewrite_bench PRIVATE graft::patterns)
  graft_program(relay_read_bench SOURCES relay_read.cc LIBRARIES graft::relay)
  graft_program(model_io_bench SOURCES model_io.cc
                LIBRARIES graft::tflite absl::strings benchmark::benchmark_main)
endif()
