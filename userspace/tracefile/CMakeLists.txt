tracer_proto_library(tracer_trace_proto trace.proto)

tracer_library(tracefile
  SOURCES call_codec.cc chunks.cc heap_codec.cc paths_codec.cc profile_codec.cc reader.cc
          run_codec.cc samples_codec.cc stored_calls.cc waits_codec.cc writer.cc
  DEPENDS tracer_profile tracer_trace_proto PkgConfig::libzstd)
