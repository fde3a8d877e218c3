# Shorter builds for work on Graft itself. Parsing the standard library, Abseil and GoogleTest takes
# longer than compiling most sources, so each target of several sources precompiles them.

find_program(GRAFT_CCACHE ccache REQUIRED)

set(common_headers
  <algorithm> <chrono> <cmath> <functional> <map> <memory> <numeric> <optional> <span> <string>
  <vector> <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h>
  <absl/container/inlined_vector.h> <absl/status/statusor.h> <absl/strings/str_cat.h>
  <absl/strings/str_format.h> <absl/strings/str_join.h>)

get_property(targets GLOBAL PROPERTY GRAFT_TARGETS)
foreach(target IN LISTS targets)
  set_target_properties(${target} PROPERTIES CXX_COMPILER_LAUNCHER
    "${CMAKE_COMMAND};-E;env;CCACHE_SLOPPINESS=pch_defines,time_macros;${GRAFT_CCACHE}")

  get_target_property(sources ${target} SOURCES)
  get_target_property(libraries ${target} LINK_LIBRARIES)
  list(LENGTH sources count)
  if(count LESS 3)
    continue()
  endif()
  target_precompile_headers(${target} PRIVATE ${common_headers})
  if(GTest::gtest_main IN_LIST libraries)
    target_precompile_headers(${target} PRIVATE <gtest/gtest.h>)
  endif()
  # What ccache needs to cache the users of a precompiled header.
  target_compile_options(${target} PRIVATE
    $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endforeach()
