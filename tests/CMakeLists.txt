find_package(GTest REQUIRED)
include(GoogleTest)

add_library(test_process STATIC support/known_program.cc support/process.cc)
target_link_libraries(test_process PUBLIC tracer_base)

# A build with sanitizers takes the programs to trace from the usual one.
if(TRACER_SANITIZERS)
  cmake_path(GET PROJECT_BINARY_DIR PARENT_PATH usual_build)
else()
  set(usual_build ${PROJECT_BINARY_DIR})
  add_subdirectory(targets)
  add_dependencies(test_process test_targets)
endif()
target_compile_definitions(test_process PUBLIC BUILD_FOLDER="${usual_build}"
                                               SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

# As under sudo, which is how most people run them, even where root starts them itself.
set(test_properties TIMEOUT 300 ENVIRONMENT SUDO_UID=65534)

# Most of the time to compile a test goes into library headers and optimisation, hence -O0 and
# several files to a unit.
function(add_tests name library)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)
  target_link_libraries(${name} PRIVATE test_process ${library} GTest::gmock_main)
  gtest_discover_tests(${name} NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
                       PROPERTIES LABELS ${name} ${test_properties})
endfunction()

# Runs the integration tests that match the patterns once more, with an environment variable set.
function(repeat_tests label variable value)
  list(JOIN ARGN : filter)
  gtest_discover_tests(integration_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
                       TEST_PREFIX ${label}. TEST_FILTER ${filter}
                       PROPERTIES LABELS ${label} ${test_properties}
                                  ENVIRONMENT_MODIFICATION ${variable}=set:${value})
endfunction()

file(GLOB integration_sources CONFIGURE_DEPENDS integration/*_test.cc)
file(GLOB race_sources CONFIGURE_DEPENDS races/*_test.cc)
file(GLOB unit_sources CONFIGURE_DEPENDS */*_test.cc)
list(REMOVE_ITEM unit_sources ${integration_sources} ${race_sources})

if(TRACER_SANITIZERS MATCHES fuzzer)
  add_subdirectory(fuzz)
elseif(TRACER_SANITIZERS MATCHES thread)
  add_tests(race_tests "tracer_record;tracer_report" ${race_sources} governor/governor_test.cc
            base/task_thread_test.cc record/consumer_test.cc record/linker_test.cc
            support/tracing.cc)
  target_link_options(race_tests PRIVATE LINKER:--wrap=close) # See races/link_descriptors_test.cc.
elseif(TRACER_SANITIZERS)
  add_subdirectory(fuzz)
  add_tests(unit_tests fuzz_harnesses ${unit_sources})
else()
  # These trace for real, and need root.
  add_tests(integration_tests tracer_cli ${integration_sources} support/tracing.cc)
  add_dependencies(integration_tests tracer wordcount)
  repeat_tests(default_mode TRACER_TEST_DEFAULT_MODE 1
               ExceptionTest.* LongjmpTest.* StackSwitchTest.* EndingTest.* UnwindingTest.* GoTest.*
               GoMemoryTest.* FollowingTest.* HoldingTest.* KillingTest.*)
  repeat_tests(kernel_probes TRACER_TEST_KERNEL_PROBES 1
               ExceptionTest.* LongjmpTest.* StackSwitchTest.* EndingTest.* UnwindingTest.*
               OddCodeTest.* FollowingTest.* HoldingTest.* KillingTest.WhileACommand*
               PreemptionTest.* AbsentPageTest.* *Accounting* CountingTest.*)
  repeat_tests(address_sanitizer TRACER_UNDER_TEST ${PROJECT_BINARY_DIR}/address/tracer
               ExceptionTest.*/gcc_O2 GoTest.*/goroutines FollowingTest.*_auto
               HoldingTest.LibraryRewritten* AttachingTest.*_auto GovernorTest.Holds*
               SamplerTest.LinesName* PathsTest.BranchThatLater* MemoryTest.*Module*
               MovedCodeTest.* WayToMoveCodeTest.Launched* DebuggerTest.* RewrittenLibraryTest.*
               UntrustedFilesTest.* PatchingTest.Hazards* PatchingTest.Forks* PatchingTest.FunctionWhose*
               NativeStacksTest.Corrupt* KnownPythonTest.Running*/Debian ProcessTreeTest.*
               WaitKindTest.* WaitsTest.WaitThatOutlasts* UsdtInEveryBuildTest.*/gcc_O2 SnapshotTest.*
               HeapTest.* HeapOfServiceTest.* AllocatorTest.*/glibc)
  add_subdirectory(benchmarks)
  # So that one run of CTest takes in the builds with sanitizers, which scripts/test makes.
  set(checking_builds ${CMAKE_CURRENT_BINARY_DIR}/checking_builds.cmake)
  file(WRITE ${checking_builds} "subdirs(../address/tests ../thread/tests)\n")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${checking_builds})
endif()
