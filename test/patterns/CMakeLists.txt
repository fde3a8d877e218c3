graft_test(patterns_test
  SOURCES
    checker_test.cc
    optimize_test.cc
    passes_page_test.cc
  LIBRARIES graft::eval graft::patterns graft::tflite)
