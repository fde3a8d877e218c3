find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS runner.py)
file(READ runner.py runner)
configure_file(runner.h.in ${PROJECT_BINARY_DIR}/generated/tool/runner.h @ONLY)

graft_library(tool
  SOURCES
    built_in.cc
    check.cc
    check_rules.cc
    console.cc
    flags.cc
    formats.cc
    report.cc
    runtimes.cc
    show.cc
    summary.cc
    target_file.cc
    targets.cc
    tool.cc
  PUBLIC graft::core
  PRIVATE
    graft::check graft::patterns graft::support
    absl::flat_hash_map absl::str_format absl::strings
    $<BUILD_INTERFACE:CLI11::CLI11> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
    $<BUILD_INTERFACE:Threads::Threads>)
target_include_directories(graft_tool SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
# Optimizing these takes long and gains little. At -O0 they would lend the linker slow copies of the
# inline functions that other files call.
set_source_files_properties(flags.cc report.cc target_file.cc PROPERTIES
  COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(flags.cc PROPERTIES
  COMPILE_DEFINITIONS GRAFT_VERSION="${PROJECT_VERSION}")

foreach(name graft-opt tflite-optimizer)
  graft_program(${name} SOURCES main.cc LIBRARIES graft::tool)
  # The loader looks for the C++ library's own symbols in each library that is named before it.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_link_options(${name} PRIVATE LINKER:--push-state,--no-as-needed,-lstdc++,-lc,--pop-state)
  endif()
  add_executable(graft::${name} ALIAS ${name})
endforeach()
