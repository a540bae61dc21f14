file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(benchmarks ${sources})
target_compile_options(benchmarks PRIVATE -O0) # It only starts and times other programs.
set_target_properties(benchmarks PROPERTIES UNITY_BUILD ON)
target_link_libraries(benchmarks PRIVATE test_process tracer_record tracer_report)
add_dependencies(benchmarks tracer wordcount)
