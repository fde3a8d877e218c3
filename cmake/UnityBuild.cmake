# Compiles the sources that a target has in one folder as one unit. Most of a source's time goes into
# the templates that its neighbours use too. -DCMAKE_UNITY_BUILD=OFF compiles each source alone.

if(DEFINED CMAKE_UNITY_BUILD AND NOT CMAKE_UNITY_BUILD)
  return()
endif()

get_property(targets GLOBAL PROPERTY GRAFT_TARGETS)
foreach(target IN LISTS targets)
  get_target_property(sources ${target} SOURCES)
  get_target_property(home ${target} SOURCE_DIR)
  get_target_property(type ${target} TYPE)
  list(FILTER sources INCLUDE REGEX "\\.cc$")
  list(LENGTH sources count)
  if(count LESS 2 OR type STREQUAL "OBJECT_LIBRARY")
    continue()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${home})
    get_source_file_property(group ${source} TARGET_DIRECTORY ${target} UNITY_GROUP)
    if(NOT group)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME group)
    endif()
    set_source_files_properties(${source} TARGET_DIRECTORY ${target}
                                PROPERTIES UNITY_GROUP ${group})
  endforeach()
endforeach()
