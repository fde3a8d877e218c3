graft_test(check_test
  SOURCES
    check_rule_test.cc
    checker_test.cc
  LIBRARIES graft::patterns)
