# Generated code is held to neither our warnings nor our linter.
protobuf_generate_cpp(proto_source proto_header trace.proto)
add_library(tracer_trace_proto STATIC ${proto_source})
target_compile_options(tracer_trace_proto PRIVATE -w)
target_include_directories(tracer_trace_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tracer_trace_proto PUBLIC protobuf::libprotobuf-lite)

tracer_library(tracefile
  SOURCES call_codec.cc chunks.cc profile_codec.cc reader.cc writer.cc
  DEPENDS tracer_profile tracer_trace_proto PkgConfig::libzstd)
