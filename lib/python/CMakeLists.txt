# The package is put together in python/graft of the build folder, where it can be imported.

find_package(Python 3.10 COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
if(NOT Python_Development.Module_FOUND)
  message(FATAL_ERROR "The Python package needs Python's headers: apt-get install python3-dev")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3 CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/graft)

nanobind_add_module(_core STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS
  casters.cc
  checks.cc
  edits.cc
  extension.cc
  graphs.cc
  held.cc
  matches.cc
  meanings.cc
  modules.cc
  observers.cc
  passes.cc
  patterns.cc
  rewriting.cc
  run.cc
  targets.cc
  types.cc)
graft_configure(_core)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(_core PRIVATE GRAFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE
  graft::check graft::patterns graft::support graft::tool absl::flat_hash_map absl::hash)
# Another Abseil or Graft in the same process must not take the place of these.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
# Python.h must come before any other header.
set_target_properties(_core PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${package} DISABLE_PRECOMPILE_HEADERS ON)

file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/graft CONFIGURE_DEPENDS
     graft/*.py graft/py.typed)
foreach(source IN LISTS sources)
  configure_file(graft/${source} ${package}/${source} COPYONLY)
endforeach()

nanobind_add_stub(graft_python MODULE graft._core OUTPUT ${package}/_core.pyi
                  PYTHON_PATH ${PROJECT_BINARY_DIR}/python DEPENDS _core)

install(DIRECTORY ${package} DESTINATION . COMPONENT python EXCLUDE_FROM_ALL
        PATTERN __pycache__ EXCLUDE)
