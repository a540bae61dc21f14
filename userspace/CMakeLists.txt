# One library for the folder that calls this. DEPENDS names all that it may use.
function(tracer_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;DEPENDS")
  add_library(tracer_${name} STATIC ${arg_SOURCES})
  target_include_directories(tracer_${name} PUBLIC ${PROJECT_SOURCE_DIR}/userspace
                                                   ${PROJECT_SOURCE_DIR})
  # Most of the time to compile a file goes into library headers.
  set_target_properties(tracer_${name} PROPERTIES UNITY_BUILD ON)
  target_link_libraries(tracer_${name} PUBLIC ${arg_DEPENDS})
endfunction()

# Generated code is held to neither our warnings nor our linter.
function(tracer_proto_library name)
  protobuf_generate_cpp(sources headers ${ARGN})
  add_library(${name} STATIC ${sources})
  target_compile_options(${name} PRIVATE -w)
  target_include_directories(${name} SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf-lite)
endfunction()

# In dependency order: a folder uses only those before it.
foreach(folder base options x86 binary unwind code patch profile plan governor tracefile os
               target probes heap record analysis history report advice export top experiment
               session cli)
  add_subdirectory(${folder})
endforeach()
