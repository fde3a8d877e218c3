graft_program(test-opt SOURCES test_opt.cc LIBRARIES graft::tflite graft::tool)
