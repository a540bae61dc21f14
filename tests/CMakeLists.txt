find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(targets)

add_library(test_process STATIC support/process.cc)
target_link_libraries(test_process PUBLIC tracer_base)
target_compile_definitions(test_process PUBLIC BUILD_FOLDER="${PROJECT_BINARY_DIR}")
add_dependencies(test_process test_targets)

# The tests are not what is measured, and optimising them takes longer than running them.
function(add_tests name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE test_process tracer_record tracer_report GTest::gmock_main)
  gtest_discover_tests(${name} NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
                       PROPERTIES LABELS ${name} TIMEOUT 300)
endfunction()

# These trace for real, and need root.
file(GLOB integration_sources CONFIGURE_DEPENDS integration/*_test.cc)
add_tests(integration_tests ${integration_sources} support/tracing.cc)
add_dependencies(integration_tests tracer wordcount)
