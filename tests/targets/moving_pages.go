// Makes calls while the kernel keeps moving the page that describes their goroutine.
package main

import (
	"fmt"
	"runtime/debug"
	"syscall"
	"time"
)

const (
	heapStart    = 0xc000000000
	madvCold     = 20
	madvCollapse = 25
)

// Advice for a part of a huge page splits it, and joining it again copies it.
func movePages() {
	time.Sleep(10 * time.Millisecond) // Starting this may move the caller's stack.
	for {
		syscall.Syscall(syscall.SYS_MADVISE, heapStart, 4096, madvCold)
		syscall.Syscall(syscall.SYS_MADVISE, heapStart, 2<<20, madvCollapse)
	}
}

//go:noinline
func step(sum int) int {
	return sum + 1
}

//go:noinline
func walk() int {
	go movePages()
	sum := 0
	for sum < 50000 {
		sum = step(sum)
	}
	return sum
}

func main() {
	debug.SetGCPercent(-1) // A collection might move the stack too.
	fmt.Println(walk())
}
