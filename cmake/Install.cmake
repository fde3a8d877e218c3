# `cmake --install` and CPack give a package that works from any folder.

include(CMakePackageConfigHelpers)

get_property(libraries GLOBAL PROPERTY GRAFT_LIBRARIES)
set(programs)
foreach(program graft-opt tflite-optimizer)
  if(TARGET ${program})
    list(APPEND programs ${program})
  endif()
endforeach()

if(BUILD_SHARED_LIBS)
  file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET ${libraries} APPEND PROPERTY INSTALL_RPATH $ORIGIN)
  set_property(TARGET ${programs} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${to_libraries})
endif()

install(TARGETS ${libraries} ${programs} EXPORT GraftTargets)
if(GRAFT_CORE_ONLY)
  install(DIRECTORY include/graft/ir include/graft/pass include/graft/pattern include/graft/rewrite
          DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/graft)
  install(FILES include/graft/graft.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/graft)
else()
  install(DIRECTORY include/graft TYPE INCLUDE)
endif()
install(FILES LICENSE TYPE DOC)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Graft)
install(EXPORT GraftTargets NAMESPACE graft:: DESTINATION ${package_dir})
write_basic_package_version_file(GraftConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/GraftConfig.cmake cmake/GraftPlugin.cmake
              ${PROJECT_BINARY_DIR}/GraftConfigVersion.cmake
        DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_NAME graft)
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
  include(CPack)
endif()
