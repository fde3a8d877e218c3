graft_test(relay_test
  SOURCES
    dialect_test.cc
    text_test.cc
  LIBRARIES graft::relay graft::eval)
