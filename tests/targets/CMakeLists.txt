# The programs that tests trace. Each comes in the builds NAME.gcc-O0, NAME.gcc-O2, NAME.clang-O0
# and NAME.clang-O2, or in one build of its own.
find_program(GCC gcc REQUIRED)
find_program(GXX g++ REQUIRED)
find_program(CLANGXX clang++ REQUIRED)
find_program(GO go REQUIRED)
find_program(RUSTC rustc HINTS /usr/bin REQUIRED)

# add_program(OUTPUT COMPILER SOURCES ... [FLAGS ...] [NEEDS files])
function(add_program output compiler)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;FLAGS;NEEDS")
  list(TRANSFORM arg_SOURCES PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${compiler} -o ${output} ${arg_SOURCES} ${arg_FLAGS}
    DEPENDS ${arg_SOURCES} ${arg_NEEDS} target.h
    VERBATIM)
  set_property(DIRECTORY APPEND PROPERTY programs ${output})
endfunction()

function(add_builds name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;FLAGS;NEEDS")
  set(gcc ${GCC})
  set(clang ${CLANG})
  if(arg_SOURCES MATCHES "\\.cc")
    set(gcc ${GXX} -std=c++20)
    set(clang ${CLANGXX} -std=c++20)
  endif()
  foreach(compiler gcc clang)
    foreach(level O0 O2)
      add_program(${name}.${compiler}-${level} "${${compiler}}" SOURCES ${arg_SOURCES}
                  FLAGS -${level} -pthread -Wall -Werror ${arg_FLAGS} NEEDS ${arg_NEEDS})
    endforeach()
  endforeach()
endfunction()

foreach(name busy coroutines endings fibers jumps nested recursion tail_calls)
  add_builds(${name} SOURCES ${name}.c)
endforeach()
add_builds(arguments SOURCES arguments.c FLAGS -g)
add_builds(branches SOURCES branches.c FLAGS -g)
add_program(branches.cet ${GCC} SOURCES branches.c FLAGS -O2 -g -pthread -fcf-protection)
add_program(branches.no-pie ${GCC} SOURCES branches.c FLAGS -O2 -g -pthread -fno-pie -no-pie)
add_builds(exceptions SOURCES exceptions.cc FLAGS -g)
add_builds(chains SOURCES chains.c FLAGS -g)
add_builds(random_calls SOURCES random_calls.cc)
add_builds(stack_readers SOURCES stack_readers.c FLAGS -fno-omit-frame-pointer)
add_builds(names SOURCES names.cc names_other.cc
           FLAGS -ffunction-sections -fuse-ld=lld -Wl,--icf=all)

add_program(libsample.so ${GCC} SOURCES library.c FLAGS -O2 -shared -fPIC)
add_program(libsample.O0.so ${GCC} SOURCES library.c FLAGS -O0 -shared -fPIC)
add_builds(uses_library SOURCES uses_library.c FLAGS -L. -lsample "-Wl,-rpath,$ORIGIN"
           NEEDS libsample.so)

add_program(libauditor.so ${GCC} SOURCES auditor.c FLAGS -shared -fPIC)
add_program(nested.audited ${GCC} SOURCES nested.c
            FLAGS -O2 -Wl,--audit,${CMAKE_CURRENT_BINARY_DIR}/libauditor.so NEEDS libauditor.so)

add_program(libadvisable.so ${GCC} SOURCES advisable_library.c FLAGS -O2 -g -shared -fPIC)
add_builds(advisable SOURCES advisable.c FLAGS -g -L. -ladvisable "-Wl,-rpath,$ORIGIN"
           NEEDS libadvisable.so)
add_program(advisable.fixed ${GCC} SOURCES advisable.c FLAGS -O2 -g -DFIXED)

add_program(nested.no-pie ${GCC} SOURCES nested.c FLAGS -O2 -fno-pie -no-pie)
add_program(nested.static ${GCC} SOURCES nested.c FLAGS -O2 -static)
add_program(nested.static-pie ${GCC} SOURCES nested.c FLAGS -O2 -static-pie)
add_program(nested.lld ${CLANG} SOURCES nested.c FLAGS -O2 -fuse-ld=lld)
add_program(nested.cet ${GCC} SOURCES nested.c FLAGS -O2 -fcf-protection -fstack-protector-all)
add_program(nested.stripped ${GCC} SOURCES nested.c FLAGS -O2 -s)
add_program(nested.exported ${GCC} SOURCES nested.c FLAGS -O2 -s -rdynamic)
add_program(tail_calls.no-pie ${GCC} SOURCES tail_calls.c FLAGS -O2 -fno-pie -no-pie)
add_program(tail_calls.no-plt ${GCC} SOURCES tail_calls.c FLAGS -O2 -fno-plt -fcf-protection)
add_program(many_exceptions ${GXX} SOURCES many_exceptions.cc FLAGS -O2)
add_program(exceptions.static ${GXX} SOURCES exceptions.cc FLAGS -O2 -static -pthread)
add_program(jumps.fortified ${GCC} SOURCES jumps.c FLAGS -O2 -D_FORTIFY_SOURCE=2)
add_program(absent_pages ${GCC} SOURCES absent_pages.c FLAGS -O2 -pthread)
add_program(moves_code ${GCC} SOURCES moves_code.c FLAGS -O2 -pthread)
add_program(moves_code.static ${GCC} SOURCES moves_code.c FLAGS -O2 -pthread -static -DSTATIC)
add_program(moves_code.one_segment ${GCC} SOURCES moves_code.c
            FLAGS -O2 -pthread -Wl,-z,noseparate-code)
add_program(maps_between_libraries ${GCC} SOURCES maps_between_libraries.c FLAGS -O2)
add_program(writable_code ${GCC} SOURCES writable_code.c FLAGS -O2 -Wl,--no-warn-rwx-segments)
add_program(clones ${GCC} SOURCES clones.c FLAGS -O2)
add_program(odd_code ${GCC} SOURCES odd_code.c odd_code.S FLAGS -O2)
add_program(many_functions ${GCC} SOURCES many_functions.c many_functions.S FLAGS -O2)
add_program(service ${GCC} SOURCES service.c FLAGS -O2 -pthread -fno-toplevel-reorder)
add_program(patched ${GCC} SOURCES patched.c patch_hazards.S FLAGS -O2 -pthread)
add_program(patched.static ${GCC} SOURCES patched.c patch_hazards.S FLAGS -O2 -pthread -static)
add_program(nested.patchable ${GCC} SOURCES nested.c FLAGS -O2 -fpatchable-function-entry=5)
add_program(entry_loops ${GCC} SOURCES entry_loops.S)
add_program(leaves ${GCC} SOURCES leaves.c leaves.S FLAGS -O2)
add_program(surroundings ${GCC} SOURCES surroundings.c FLAGS -O2)
add_program(exit32 ${GCC} SOURCES exit32.S FLAGS -m32 -nostdlib -static)
add_program(panics ${RUSTC} SOURCES panics.rs FLAGS -O -g -Dwarnings)

add_program(puppet ${GCC} SOURCES puppet.c FLAGS -O2 -g -pthread)
add_program(puppet.static ${GCC} SOURCES puppet.c FLAGS -O2 -static -pthread)
add_program(puppet.leak-checked ${GCC} SOURCES puppet.c FLAGS -O2 -pthread -fsanitize=leak)
foreach(layout pie no-pie)
  add_program(evolving.${layout} ${GCC} SOURCES evolving.c FLAGS -O2 -f${layout} -${layout})
  add_program(evolved.${layout} ${GCC} SOURCES evolving.c FLAGS -O2 -f${layout} -${layout} -DNEXT_BUILD)
endforeach()
add_program(workload ${GCC} SOURCES workload.c FLAGS -O2 -g -pthread)
add_program(growth ${GCC} SOURCES growth.c FLAGS -O2 -g)
add_program(stages ${GCC} SOURCES stages.c FLAGS -O2 -g)
add_program(stages.forgetful ${GCC} SOURCES stages.c FLAGS -O2 -g -DFORGETS_FLAG)
add_program(stages.inlined ${GCC} SOURCES stages.c FLAGS -O2 -g -DINLINED)
add_program(nested.debug ${GCC} SOURCES nested.c FLAGS -O2 -g)
add_program(nested.clang-debug ${CLANG} SOURCES nested.c FLAGS -O2 -g)
add_program(nested.no-id ${GCC} SOURCES nested.c FLAGS -O2 -g -Wl,--build-id=none)
add_program(handlers.walks ${GXX} SOURCES handlers.cc FLAGS -O2)
add_program(handlers.throws ${GXX} SOURCES handlers.cc FLAGS -O2 -DTHROWS -fnon-call-exceptions)
add_program(addon.node ${GCC} SOURCES addon.c FLAGS -O2 -shared -fPIC)
add_program(libversions.so ${GCC} SOURCES versions.c
            FLAGS -O2 -shared -fPIC -s -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
add_program(uses_versions ${GCC} SOURCES uses_versions.c
            FLAGS -O2 -g -L. -lversions "-Wl,-rpath,$ORIGIN" NEEDS libversions.so)

set(go_build ${CMAKE_COMMAND} -E env GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/go-cache ${GO} build)
add_program(goroutines "${go_build}" SOURCES goroutines.go)
add_program(goroutines.stripped "${go_build};-ldflags=-s -w"
            SOURCES goroutines.go)
add_program(moving_pages "${go_build}" SOURCES moving_pages.go)

include(code_shapes.cmake)
include(figures.cmake)
include(toolchains.cmake)
include(stacks.cmake)
include(waits.cmake)
include(heap.cmake)

get_property(programs DIRECTORY PROPERTY programs)
add_custom_target(test_targets DEPENDS ${programs})
