# Programs that wait, take typed arguments, or have USDT probes.
add_builds(waits SOURCES waits.c)
add_builds(typed_arguments SOURCES typed_arguments.c)
add_program(typed_arguments.dwarf ${GCC} SOURCES typed_arguments.c FLAGS -O2 -g)
add_builds(requests SOURCES requests.c)
add_program(requests.lld ${CLANG} SOURCES requests.c FLAGS -O2 -pthread -fuse-ld=lld)
add_program(requests.no-pie ${GCC} SOURCES requests.c FLAGS -O2 -pthread -fno-pie -no-pie)
add_program(parking "${go_build}" SOURCES parking.go NEEDS goroutines)
