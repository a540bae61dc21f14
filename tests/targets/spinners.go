// One goroutine spins for 300 ms of CPU time, while others sleep.
package main

import (
	"syscall"
	"time"
)

//go:noinline
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func spin() (sum int) {
	for end := cpuTime() + 300*time.Millisecond; cpuTime() < end; {
		for i := 0; i < 5000000; i++ {
			sum += i ^ sum
		}
	}
	return sum
}

//go:noinline
func doze() {
	time.Sleep(time.Hour)
}

func main() {
	for i := 0; i < 4; i++ {
		go doze()
	}
	spin()
}
