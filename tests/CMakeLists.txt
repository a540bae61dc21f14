find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(targets)

add_library(test_process STATIC support/process.cc)
target_link_libraries(test_process PUBLIC tracer_base)
target_compile_definitions(test_process PUBLIC BUILD_FOLDER="${PROJECT_BINARY_DIR}"
                                               SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
add_dependencies(test_process test_targets)

# Most of the time to compile a test goes into library headers and optimisation, hence -O0 and
# several files to a unit.
function(add_tests name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON)
  target_link_libraries(${name} PRIVATE test_process tracer_cli GTest::gmock_main)
  gtest_discover_tests(${name} NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
                       PROPERTIES LABELS ${name} TIMEOUT 300)
endfunction()

file(GLOB integration_sources CONFIGURE_DEPENDS integration/*_test.cc)
file(GLOB unit_sources CONFIGURE_DEPENDS */*_test.cc)
list(REMOVE_ITEM unit_sources ${integration_sources})

add_tests(unit_tests ${unit_sources})

# These trace for real, and need root.
add_tests(integration_tests ${integration_sources} support/tracing.cc)
add_dependencies(integration_tests tracer wordcount)

add_subdirectory(benchmarks)
