target_sources(graft_tflite PRIVATE litert.cc micro.cc table.cc)
