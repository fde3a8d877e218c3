# Shorter builds for work on Graft itself: ccache, and one precompiled header for all targets. Tests
# have a second, as they are not optimized and include GoogleTest.

find_program(GRAFT_CCACHE ccache REQUIRED)

# precompile(<name> <headers>...) makes the target that holds a precompiled header.
function(precompile name)
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/${name}.cc)
  graft_configure(${name})
  target_link_libraries(${name} PRIVATE absl::statusor)
  target_precompile_headers(${name} PRIVATE
    <algorithm> <chrono> <cmath> <functional> <map> <memory> <numeric> <optional> <span> <string>
    <vector> <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h>
    <absl/container/inlined_vector.h> <absl/status/statusor.h> <absl/strings/str_cat.h>
    <absl/strings/str_format.h> <absl/strings/str_join.h> ${ARGN})
endfunction()

get_property(users GLOBAL PROPERTY GRAFT_TARGETS)
precompile(graft_headers)
set_target_properties(graft_headers PROPERTIES POSITION_INDEPENDENT_CODE "${BUILD_SHARED_LIBS}")
if(GRAFT_BUILD_TESTS)
  find_package(GTest REQUIRED)
  precompile(graft_test_headers <gtest/gtest.h> <gmock/gmock.h>)
  target_link_libraries(graft_test_headers PRIVATE GTest::gmock)
  target_compile_options(graft_test_headers PRIVATE -O0)
endif()

foreach(target IN LISTS users)
  get_target_property(libraries ${target} LINK_LIBRARIES)
  get_target_property(type ${target} TYPE)
  if(GTest::gtest_main IN_LIST libraries)
    target_precompile_headers(${target} REUSE_FROM graft_test_headers)
  elseif(NOT BUILD_SHARED_LIBS OR type STREQUAL "SHARED_LIBRARY")  # Or else the flags differ.
    target_precompile_headers(${target} REUSE_FROM graft_headers)
  endif()
endforeach()

get_property(targets GLOBAL PROPERTY GRAFT_TARGETS)
foreach(target IN LISTS targets)
  set_target_properties(${target} PROPERTIES CXX_COMPILER_LAUNCHER
    "${CMAKE_COMMAND};-E;env;CCACHE_SLOPPINESS=pch_defines,time_macros;${GRAFT_CCACHE}")
  # What ccache needs to cache the users of a precompiled header.
  target_compile_options(${target} PRIVATE
    $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endforeach()
