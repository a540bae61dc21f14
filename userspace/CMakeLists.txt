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

# In dependency order: a folder uses only those before it.
foreach(folder base binary code profile plan governor tracefile target probes record analysis
               history report experiment session cli)
  add_subdirectory(${folder})
endforeach()
