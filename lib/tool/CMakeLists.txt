find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS runner.py)
file(READ runner.py runner)
configure_file(runner.h.in ${PROJECT_BINARY_DIR}/generated/tool/runner.h @ONLY)

graft_library(tool
  SOURCES
    arena.cc
    built_in.cc
    check.cc
    check_rules.cc
    condition.cc
    console.cc
    flags.cc
    formats.cc
    plugins.cc
    regions.cc
    report.cc
    runtimes.cc
    show.cc
    steps.cc
    summary.cc
    target_file.cc
    targets.cc
    tool.cc
  PUBLIC graft::core
  PRIVATE
    graft::check graft::memory graft::patterns graft::support
    absl::flat_hash_map absl::flat_hash_set absl::str_format absl::strings
    $<BUILD_INTERFACE:CLI11::CLI11> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
    $<BUILD_INTERFACE:Threads::Threads>)
target_include_directories(graft_tool SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
# Optimizing these takes long and gains little. At -O0 they would lend the linker slow copies of the
# inline functions that other files call.
set_source_files_properties(condition.cc flags.cc plugins.cc report.cc target_file.cc PROPERTIES
  COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(flags.cc PROPERTIES
  COMPILE_DEFINITIONS GRAFT_VERSION="${PROJECT_VERSION}")

# A plug-in must have seen the same headers as the tool.
file(GLOB_RECURSE headers ${PROJECT_SOURCE_DIR}/include/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(checksum "")
foreach(header IN LISTS headers)
  file(SHA256 ${header} next)
  string(SHA256 checksum "${checksum}${next}")
endforeach()
string(SUBSTRING ${checksum} 0 12 checksum)
set(build_id "GRAFT_BUILD_ID=\"${PROJECT_VERSION}-${checksum}\"")
set_source_files_properties(plugins.cc PROPERTIES COMPILE_DEFINITIONS ${build_id})
set_target_properties(graft_tool PROPERTIES
  GRAFT_PLUGIN_DEFINITIONS ${build_id} EXPORT_PROPERTIES GRAFT_PLUGIN_DEFINITIONS)

foreach(name graft-opt tflite-optimizer)
  graft_program(${name} SOURCES main.cc LIBRARIES graft::tool)
  if(NOT BUILD_SHARED_LIBS)  # Then plug-ins find all of Graft in the program.
    set_target_properties(${name} PROPERTIES ENABLE_EXPORTS ON LINK_LIBRARY_OVERRIDE
      "WHOLE_ARCHIVE,graft_core,graft_eval,graft_meaning,graft_memory,graft_check,graft_onnx,graft_relay,graft_tflite")
  endif()
  # The loader looks for the C++ library's own symbols in each library that is named before it.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_link_options(${name} PRIVATE LINKER:--push-state,--no-as-needed,-lstdc++,-lc,--pop-state)
  endif()
  add_executable(graft::${name} ALIAS ${name})
endforeach()
