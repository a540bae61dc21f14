// Built with goroutines.go, so that the system's linker puts C code before Go's.
package main

// int from_c(int value) { return value + 1; }
import "C"

var sum int

// The name that a C compiler would give to a part of main.
//
//go:noinline
func cold() {
	sum += int(C.from_c(1))
}

func init() { cold() }
