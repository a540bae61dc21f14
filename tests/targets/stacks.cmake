# Programs whose stacks are sampled.
add_builds(stacks SOURCES stacks.c FLAGS -g)
add_program(stacks.lld ${CLANG} SOURCES stacks.c FLAGS -O2 -pthread -fuse-ld=lld)
add_program(stacks.stripped ${GCC} SOURCES stacks.c FLAGS -O2 -pthread -s)
add_program(stacks.static ${GCC} SOURCES stacks.c FLAGS -O2 -pthread -static -DSTATIC)
add_program(stacks.musl ${MUSL_GCC} SOURCES stacks.c FLAGS -O2)
add_program(stacks.rust ${RUSTC} SOURCES stacks.rs FLAGS -O -Dwarnings)
add_program(stacks.go-full "${go_build}" SOURCES stacks.go NEEDS goroutines)
add_program(stacks.go-stripped "${go_build};-ldflags=-s -w" SOURCES stacks.go NEEDS goroutines)
