graft_test(tflite_test SOURCES tflite_test.cc wrong_rules_test.cc
           LIBRARIES graft::eval graft::tflite)
