find_package(GTest REQUIRED)
include(GoogleTest)

graft_test(core_test
  SOURCES
    ir/text_test.cc
  LIBRARIES graft::core)
