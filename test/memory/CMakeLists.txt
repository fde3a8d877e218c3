graft_test(memory_test SOURCES memory_test.cc ../support/toy.cc LIBRARIES graft::memory)
