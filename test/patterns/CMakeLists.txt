graft_test(patterns_test
  SOURCES
    optimize_test.cc
    passes_page_test.cc
  LIBRARIES graft::eval graft::patterns graft::tflite)
