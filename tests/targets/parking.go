// One goroutine is parked on a channel while another computes, and then blocks in a system call.
package main

import (
	"syscall"
	"time"
)

var sink int

//go:noinline
func compute() {
	for start := time.Now(); time.Since(start) < 200*time.Millisecond; {
		sink++
	}
}

//go:noinline
func receive(done chan bool) {
	<-done
	for pause := syscall.NsecToTimespec(100e6); syscall.Nanosleep(&pause, &pause) != nil; {
	}
}

func main() {
	done := make(chan bool)
	go func() {
		compute()
		done <- true
	}()
	receive(done)
}
