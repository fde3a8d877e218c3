graft_library(relay_patterns PUBLIC_HEADERS_ONLY
  SOURCES
    inference.cc
    list.cc
    qnn.cc
  PUBLIC graft::generic_patterns graft::relay)
target_include_directories(graft_relay_patterns PRIVATE ..)
