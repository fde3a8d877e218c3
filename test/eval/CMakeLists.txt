graft_program(evaluator_server SOURCES evaluator_server.cc LIBRARIES graft::patterns graft::eval graft::tflite)
graft_test(eval_test SOURCES eval_test.cc LIBRARIES graft::eval graft::tflite)
