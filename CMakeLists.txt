cmake_minimum_required(VERSION 3.25)
project(tracer VERSION 0.2.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

option(TRACER_BUILD_TESTS "Build the tests and benchmarks" OFF)
# Newer compilers and libraries bring new warnings, which must not stop a user's build.
option(TRACER_WERROR "Treat compiler warnings as errors" $ENV{CI})
set(TRACER_SANITIZERS "" CACHE STRING "For -fsanitize, in a clang build inside the usual one")

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_C_COMPILER_LAUNCHER ${CCACHE})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# Designated initialisers leave out members on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    $<$<CXX_COMPILER_ID:Clang>:-Wthread-safety>
                    $<$<BOOL:${TRACER_WERROR}>:-Werror>)

include(cmake/hardening.cmake)
include(cmake/dependencies.cmake)
add_subdirectory(bpf)
add_subdirectory(userspace)
add_subdirectory(examples)
add_subdirectory(packaging)

if(TRACER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
