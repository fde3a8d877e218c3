cmake_minimum_required(VERSION 3.25)
project(Graft VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "A library for rewriting dataflow graphs")

option(GRAFT_CORE_ONLY "Build only graft::core, which needs nothing but Abseil" OFF)
option(GRAFT_BUILD_TESTS "Build the tests and the examples" ${PROJECT_IS_TOP_LEVEL})
option(GRAFT_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(GRAFT_BUILD_PYTHON "Build the Python package, which needs position-independent code" OFF)
option(GRAFT_INSTALL "Make the rules for installing and packaging" ${PROJECT_IS_TOP_LEVEL})
option(GRAFT_DEVELOPER_BUILD "Compile through ccache, with precompiled headers" OFF)
option(GRAFT_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)

include(GNUInstallDirs)
include(cmake/GraftPlugin.cmake)
include(cmake/Targets.cmake)

if(NOT TARGET absl::statusor)  # A host may build Abseil itself.
  find_package(absl REQUIRED)
endif()
add_subdirectory(lib)
if(NOT GRAFT_CORE_ONLY)
  add_subdirectory(patterns)
endif()

if(GRAFT_BUILD_PYTHON)
  add_subdirectory(lib/python)
endif()

if(GRAFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(test)
endif()

if(GRAFT_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()

if(GRAFT_INSTALL)
  include(cmake/Install.cmake)
endif()

include(cmake/UnityBuild.cmake)

if(GRAFT_DEVELOPER_BUILD)
  include(cmake/DeveloperBuild.cmake)
endif()
