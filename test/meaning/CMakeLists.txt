graft_test(meaning_test SOURCES kit_test.cc LIBRARIES graft::relay graft::tflite)
