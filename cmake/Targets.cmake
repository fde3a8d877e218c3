# How every target of the project is set up. Nothing here leaks into a host's own targets.

function(graft_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-missing-field-initializers
    # GCC takes every copy of a short absl::InlinedVector for a read of its unused part.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>
    # std::stable_sort of libstdc++ 12 calls what that library itself deprecates.
    $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>
    # Kernels must round as written to match other runtimes bit for bit.
    -ffp-contract=off
    $<$<BOOL:${GRAFT_WARNINGS_AS_ERRORS}>:-Werror>)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    CXX_SCAN_FOR_MODULES OFF
    CXX_VISIBILITY_PRESET hidden  # Public headers make their declarations visible.
    VISIBILITY_INLINES_HIDDEN ON
    RUNTIME_OUTPUT_DIRECTORY ${Graft_BINARY_DIR}/bin)
  set_property(GLOBAL APPEND PROPERTY GRAFT_TARGETS ${target})
endfunction()

# graft_library(<name> SOURCES ... [PUBLIC ...] [PRIVATE ...] [PUBLIC_HEADERS_ONLY])
#
# Makes graft::<name>. Its sources reach private headers as "lib/...", unless PUBLIC_HEADERS_ONLY.
function(graft_library name)
  cmake_parse_arguments(ARG "PUBLIC_HEADERS_ONLY" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  set(target graft_${name})
  add_library(${target} ${ARG_SOURCES})
  add_library(graft::${name} ALIAS ${target})
  graft_configure(${target})
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  if(NOT ARG_PUBLIC_HEADERS_ONLY)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  endif()
  # Header-only libraries are compiled in, so the installed package does not ask for them.
  list(TRANSFORM ARG_PRIVATE REPLACE "^(CLI11|Eigen3|nlohmann_json)::.*" "$<BUILD_INTERFACE:\\0>")
  target_link_libraries(${target} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR})  # As the package is compatible within a major version.
  if(BUILD_SHARED_LIBS)
    set(script ${PROJECT_SOURCE_DIR}/cmake/exports.map)
    target_link_options(${target} PRIVATE LINKER:--version-script=${script})
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
  endif()
  set_property(GLOBAL APPEND PROPERTY GRAFT_LIBRARIES ${target})
endfunction()

# graft_program(<name> SOURCES ... [LIBRARIES ...]) makes bin/<name>.
function(graft_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  graft_configure(${name})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES})
endfunction()

# graft_test(<name> SOURCES ... [LIBRARIES ...]) makes a GoogleTest program, whose tests run in
# the project's root.
function(graft_test name)
  graft_program(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE GTest::gtest_main GTest::gmock)
  # Optimizing a test's own code takes far longer than running it.
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
