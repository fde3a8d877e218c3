graft_program(evaluator_server SOURCES evaluator_server.cc LIBRARIES graft::eval graft::tflite)
