# A host's project, which .ci/embedding builds in each of the ways to take Graft in.

cmake_minimum_required(VERSION 3.25)
project(Host LANGUAGES CXX)
enable_testing()

if(GRAFT_URL)
  include(FetchContent)
  FetchContent_Declare(Graft GIT_REPOSITORY ${GRAFT_URL} GIT_TAG ${GRAFT_TAG})
  FetchContent_MakeAvailable(Graft)
elseif(GRAFT_FOLDER)
  add_subdirectory(${GRAFT_FOLDER} graft)
else()
  find_package(Graft 0.1 REQUIRED COMPONENTS core patterns tflite)

  # Each public header compiles alone, even without exceptions and RTTI.
  get_target_property(include_folder graft::core INTERFACE_INCLUDE_DIRECTORIES)
  file(GLOB_RECURSE headers RELATIVE ${include_folder} ${include_folder}/graft/*.h)
  add_library(headers OBJECT)
  target_link_libraries(headers PRIVATE graft::core)
  target_compile_options(headers PRIVATE -fno-exceptions -fno-rtti -Wall -Wextra -Werror)
  foreach(header IN LISTS headers)
    file(CONFIGURE OUTPUT ${header}.cc CONTENT "#include <${header}>\n")
    target_sources(headers PRIVATE ${PROJECT_BINARY_DIR}/${header}.cc)
  endforeach()
endif()

get_target_property(leaked_options graft::core INTERFACE_COMPILE_OPTIONS)
if(leaked_options OR TARGET core_test)
  message(FATAL_ERROR "Graft's flags or tests reach the host")
endif()

add_executable(core_host core_host.cc)
target_link_libraries(core_host PRIVATE graft::core)
target_compile_options(core_host PRIVATE -fno-exceptions -fno-rtti)
add_test(NAME core_host COMMAND core_host)

if(TARGET graft::patterns)
  add_executable(tflite_host tflite_host.cc)
  target_link_libraries(tflite_host PRIVATE graft::patterns graft::tflite)
  add_test(NAME tflite_host COMMAND tflite_host ${SAMPLE_MODEL})
endif()
