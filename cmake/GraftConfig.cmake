# find_package(Graft [COMPONENTS core tflite patterns ...]) gives graft::<component>.

include(CMakeFindDependencyMacro)
find_dependency(absl)
include(${CMAKE_CURRENT_LIST_DIR}/GraftPlugin.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/GraftTargets.cmake)

foreach(graft_component IN LISTS Graft_FIND_COMPONENTS)
  if(TARGET graft::${graft_component})
    set(Graft_${graft_component}_FOUND TRUE)
  elseif(Graft_FIND_REQUIRED_${graft_component})
    set(Graft_FOUND FALSE)
    set(Graft_NOT_FOUND_MESSAGE "This installation has no graft::${graft_component}.")
  endif()
endforeach()
