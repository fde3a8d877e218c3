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

if(TARGET graft::relay)
  example(relay_callback LIBRARIES graft::relay graft::eval
          ARGS ${CMAKE_CURRENT_SOURCE_DIR}/chain.relay PRINTS "doubled 4 biases")
endif()
