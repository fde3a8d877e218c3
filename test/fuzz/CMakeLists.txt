add_library(fuzz_targets OBJECT targets.cc)
graft_configure(fuzz_targets)
target_include_directories(fuzz_targets PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fuzz_targets PUBLIC graft::patterns graft::relay graft::tflite)

graft_test(fuzz_replay_test SOURCES replay_test.cc LIBRARIES fuzz_targets)

# The preset "fuzz" instruments the libraries for these.
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  foreach(target Tflite Onnx Text Relay Params)
    string(TOLOWER fuzz_${target} name)
    graft_program(${name} SOURCES fuzzer.cc LIBRARIES fuzz_targets -fsanitize=fuzzer)
    target_compile_definitions(${name} PRIVATE GRAFT_FUZZ_TARGET=${target})
  endforeach()
endif()
