find_package(GTest REQUIRED)
include(GoogleTest)

graft_test(core_test
  SOURCES
    ir/graph_test.cc
    ir/text_test.cc
    pass/pipeline_test.cc
    pass/stage_test.cc
    pattern/mistakes_test.cc
    pattern/naive_model.cc
    pattern/naive_test.cc
    pattern/pattern_test.cc
    rewrite/edit_test.cc
    rewrite/legalize_test.cc
    rewrite/meaning_test.cc
    rewrite/partition_test.cc
    rewrite/random_edit_test.cc
    rewrite/revisit_test.cc
    rewrite/rewrite_test.cc
    rewrite/surgery_test.cc
    rewrite/target_test.cc
    support/toy.cc
  LIBRARIES graft::core)

if(NOT CMAKE_CXX_FLAGS MATCHES "sanitize")  # A sanitizer has an `operator new` of its own.
  graft_test(allocation_test SOURCES rewrite/allocation_test.cc LIBRARIES graft::core)
endif()

if(NOT GRAFT_CORE_ONLY)
  add_subdirectory(check)
  add_subdirectory(docs)
  add_subdirectory(eval)
  add_subdirectory(fuzz)
  add_subdirectory(meaning)
  add_subdirectory(memory)
  add_subdirectory(patterns)
  add_subdirectory(relay)
  add_subdirectory(releases)
  add_subdirectory(tflite)
  add_subdirectory(tool)

  # Other builds compile these. Listing them here lets clang-tidy find them.
  add_library(built_elsewhere OBJECT EXCLUDE_FROM_ALL
              embedding/core_host.cc embedding/tflite_host.cc fuzz/fuzzer.cc)
  target_include_directories(built_elsewhere PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(built_elsewhere PRIVATE GRAFT_FUZZ_TARGET=Text)
  target_link_libraries(built_elsewhere PRIVATE graft::core)
  graft_configure(built_elsewhere)
endif()
