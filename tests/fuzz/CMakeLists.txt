add_library(fuzz_harnesses STATIC elf_harness.cc report_harness.cc session_harness.cc
                                  stack_harnesses.cc trace_harness.cc)
set_target_properties(fuzz_harnesses PROPERTIES UNITY_BUILD ON)
target_link_libraries(fuzz_harnesses PUBLIC tracer_cli)

if(TRACER_SANITIZERS MATCHES fuzzer)
  add_executable(fuzzer main.cc message_mutator.cc)
  target_link_libraries(fuzzer PRIVATE fuzz_harnesses protobuf::libprotobuf)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
