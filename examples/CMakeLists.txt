# The examples are part of Graft's tests, and also a project of their own:
#
#   cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=<where Graft is installed>

cmake_minimum_required(VERSION 3.25)
project(GraftExamples LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(Graft 0.1 REQUIRED)
  enable_testing()
endif()

# example(<name> LIBRARIES ... [ARGS ...] [PRINTS <regex>]) builds <name>.cc, and tests that it runs.
function(example name)
  cmake_parse_arguments(ARG "" "PRINTS" "LIBRARIES;ARGS" ${ARGN})
  add_executable(${name} ${name}.cc)
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES})
  if(NOT PROJECT_IS_TOP_LEVEL)
    graft_configure(${name})
  endif()
  add_test(NAME example.${name} COMMAND ${name} ${ARG_ARGS})
  if(ARG_PRINTS)
    set_tests_properties(example.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${ARG_PRINTS}")
  endif()
endfunction()

set(sample ${CMAKE_CURRENT_SOURCE_DIR}/sample.graft)

example(own_ir LIBRARIES graft::core PRINTS "line 3: log 0\nline 4: fma 0 1 1\n$")
if(NOT TARGET graft::tool)  # Graft was built with GRAFT_CORE_ONLY.
  return()
endif()

# The factor is in the weights, no `permute` is left, and one `view`.
example(own_dialect LIBRARIES graft::generic_patterns PRINTS
        "\\[1, 2, 30, 40, 500, 600\\].* conv[^\n]*\n[^\n]* sigmoid[^\n]*\n[^\n]* mul[^p]* add[^\n]*\n[^\n]* view[^\n]*\n  return")
example(first_rule LIBRARIES graft::tflite PRINTS "tfl.add.%a, %b. .fused.*RELU.*rewrites: 1")
example(match_reuse LIBRARIES graft::relay ARGS 5 PRINTS
        "^overlapping: 1 2 3 4\nrelay: 2 4\nskipped at %conv4: %conv4 was claimed by the match at %conv5")
example(partition LIBRARIES graft::tflite ARGS ${sample} PRINTS "composites: 1,")
example(relay_callback LIBRARIES graft::relay graft::eval
        ARGS ${CMAKE_CURRENT_SOURCE_DIR}/chain.relay PRINTS "doubled 4 biases")
# The post hook removes the TANH that stood before the return.
example(my_optimizer LIBRARIES graft::tool
        ARGS --input ${sample} --output - --run ClampActivations --clamp-activations-to-one
             --target litert
        PRINTS "tfl.relu_0_to_1.*tfl.transpose[^\n]*\n  return")

graft_plugin(my_plugin my_plugin.cc)
add_test(NAME example.my_plugin
         COMMAND graft::graft-opt --plugin $<TARGET_FILE:my_plugin> --input ${sample} --output -
                 --legalize --target my_npu --require-target)
set_tests_properties(example.my_plugin PROPERTIES PASS_REGULAR_EXPRESSION "= tfl.custom.MyTanh")

find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_test(NAME example.sample_model
           COMMAND graft::graft-opt --input ${sample} --run DeadCodeElimination --output sample.tflite)
  example(own_benchmark LIBRARIES graft::tflite benchmark::benchmark
          ARGS sample.tflite --benchmark_min_time=0.001 PRINTS "per_operator=")
  set_tests_properties(example.sample_model PROPERTIES FIXTURES_SETUP sample_model)
  set_tests_properties(example.own_benchmark PROPERTIES FIXTURES_REQUIRED sample_model)
endif()
