# Programs whose true figures are known.
add_program(pitfalls ${GCC} SOURCES pitfalls.c FLAGS -O2 -g -pthread -Wall -Werror
            NEEDS known_times.h)
add_program(spinners "${go_build}" SOURCES spinners.go)
