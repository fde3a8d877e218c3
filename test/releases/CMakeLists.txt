graft_test(releases_test SOURCES first_release_test.cc
           LIBRARIES graft::eval graft::patterns graft::relay graft::tflite graft::tool)
