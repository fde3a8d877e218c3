find_package(GTest REQUIRED)
include(GoogleTest)

graft_test(core_test
  SOURCES
    ir/graph_test.cc
    ir/text_test.cc
    pass/pipeline_test.cc
    pattern/naive_test.cc
    pattern/pattern_test.cc
    rewrite/edit_test.cc
    rewrite/partition_test.cc
    rewrite/rewrite_test.cc
    support/toy.cc
  LIBRARIES graft::core)

if(NOT GRAFT_CORE_ONLY)
  add_subdirectory(docs)
  add_subdirectory(eval)
  add_subdirectory(fuzz)
  add_subdirectory(patterns)
  add_subdirectory(relay)
  add_subdirectory(tflite)
  add_subdirectory(tool)
endif()
