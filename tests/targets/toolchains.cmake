# Programs from other compilers, linkers and C libraries.
find_program(MUSL_GCC musl-gcc REQUIRED)

add_program(libsample.musl.so ${MUSL_GCC} SOURCES library.c FLAGS -O2 -shared -fPIC)
add_program(uses_library.musl ${MUSL_GCC} SOURCES uses_library.c
            FLAGS -O2 -L. -lsample.musl "-Wl,-rpath,$ORIGIN" NEEDS libsample.musl.so)
add_program(spawns.musl ${MUSL_GCC} SOURCES spawns.c FLAGS -O2)
add_program(spawns.musl-static ${MUSL_GCC} SOURCES spawns.c FLAGS -O2 -static)

add_program(uses_library.mold ${GCC} SOURCES uses_library.c
            FLAGS -O2 -fuse-ld=mold -L. -lsample "-Wl,-rpath,$ORIGIN" NEEDS libsample.so)
add_program(exceptions.blocks ${CLANGXX} SOURCES exceptions.cc
            FLAGS -std=c++20 -O2 -pthread -fbasic-block-sections=all)

set(clang_lto -O2 -g -flto -fuse-ld=lld)
add_program(checked_calls ${CLANG} SOURCES checked_calls.c
            FLAGS ${clang_lto} -fsanitize=cfi-icall -fno-sanitize-ignorelist)
add_program(dropped_values.clang ${CLANG} SOURCES dropped_values.c FLAGS -O2 -g)
add_program(dropped_values.clang-lto ${CLANG} SOURCES dropped_values.c FLAGS ${clang_lto})
add_program(dropped_values.clang-thin ${CLANG} SOURCES dropped_values.c
            FLAGS ${clang_lto} -flto=thin)
add_program(dropped_values.gcc-lto ${GCC} SOURCES dropped_values.c FLAGS -O2 -g -flto)

# Where one Go program NEEDS another, it waits for the packages that the other leaves in the cache.
set(go_pie "${go_build};-buildmode=pie")
add_program(goroutines.cgo-pie "${go_pie};-ldflags=-s -w" SOURCES goroutines.go with_cgo.go)
add_program(goroutines.cgo-lld "${go_pie};-ldflags=-s -w -extldflags=-fuse-ld=lld"
            SOURCES goroutines.go with_cgo.go NEEDS goroutines.cgo-pie)

# scripts/lib/building.sh installs these two where it can.
set(newest_go ${PROJECT_BINARY_DIR}/packages/go/bin/go)
if(EXISTS ${newest_go})
  set(newest_go_build ${CMAKE_COMMAND} -E env --unset=GOROOT
                      GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/go-cache ${newest_go} build)
  add_program(goroutines.newest "${newest_go_build}" SOURCES goroutines.go NEEDS ${newest_go})
  add_program(goroutines.newest-stripped "${newest_go_build};-ldflags=-s -w" SOURCES goroutines.go
              NEEDS goroutines.newest)
endif()
set(newest_rustc ${PROJECT_BINARY_DIR}/packages/rust/bin/rustc)
if(EXISTS ${newest_rustc})
  add_program(rust_names.v0 ${newest_rustc} SOURCES rust_names.rs
              FLAGS -O -g -Dwarnings -Clinker=${GCC} -Csymbol-mangling-version=v0
              NEEDS ${newest_rustc})
endif()
add_program(rust_names.legacy ${RUSTC} SOURCES rust_names.rs FLAGS -O -g -Dwarnings)
