# Programs whose machine code has an unusual shape.
add_builds(lazy_binding SOURCES lazy_binding.c FLAGS -Wl,-z,lazy)

add_builds(callers SOURCES callers.c FLAGS -rdynamic -L. -lsample "-Wl,-rpath,$ORIGIN"
           NEEDS libsample.so)
add_program(libcallers_plugin.so ${GCC} SOURCES callers_plugin.c FLAGS -O2 -shared -fPIC)

foreach(linker gold lld)
  add_builds(split_stack.${linker} SOURCES split_stack.c FLAGS -fsplit-stack -fuse-ld=${linker})
endforeach()
add_builds(split_stack_exceptions SOURCES split_stack_exceptions.cc FLAGS -fsplit-stack -fuse-ld=gold)
add_program(split_stack.stripped ${GCC} SOURCES split_stack.c
            FLAGS -O2 -pthread -fsplit-stack -fuse-ld=gold -rdynamic -s)

foreach(level O0 O2)
  foreach(kind thunk thunk-inline thunk-extern)
    set(sources retpolines.c)
    if(kind STREQUAL thunk-extern)
      list(APPEND sources retpoline_thunks.S)
    endif()
    add_program(retpolines.gcc-${kind}-${level} ${GCC} SOURCES ${sources}
                FLAGS -${level} -fcf-protection=none -mindirect-branch=${kind} -mfunction-return=${kind})
  endforeach()
  add_program(retpolines.clang-${level} ${CLANG} SOURCES retpolines.c
              FLAGS -${level} -mretpoline -fuse-ld=lld -Wl,-z,retpolineplt)
endforeach()
add_program(retpolines.clang-extern ${CLANG} SOURCES retpolines.c retpoline_thunks.S
            FLAGS -Os -mretpoline-external-thunk)
add_program(retpolines.stripped ${GCC} SOURCES retpolines.c
            FLAGS -O2 -fcf-protection=none -mindirect-branch=thunk -mfunction-return=thunk -fno-plt
                  -rdynamic -s)
