# It has no public header: only the other libraries use it.
graft_library(support SOURCES system.cc PUBLIC absl::hash absl::status absl::statusor
  PRIVATE absl::cleanup absl::strings ${CMAKE_DL_LIBS})
