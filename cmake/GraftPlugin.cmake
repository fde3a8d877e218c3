# graft_plugin(<name> <source>...) makes lib<name>.so, for `graft-opt --plugin`.

function(graft_plugin name)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_compile_definitions(${name} PRIVATE
    $<TARGET_PROPERTY:graft::tool,GRAFT_PLUGIN_DEFINITIONS>)
  # It links none of Graft's libraries, as it must share the program's copy of them.
  target_include_directories(${name} PRIVATE
    $<TARGET_PROPERTY:graft::core,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(${name} PRIVATE absl::inlined_vector absl::status absl::statusor)
endfunction()
