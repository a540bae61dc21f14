// Goroutines recurse with large frames, so their stacks move, and sleep, so they change threads.
package main

import (
	"fmt"
	"sync"
	"time"
)

//go:noinline
func nap() {
	time.Sleep(5 * time.Millisecond)
}

//go:noinline
func descend(depth int) int {
	var frame [512]int
	frame[depth] = depth
	if depth == 0 {
		nap()
		return 0
	}
	return descend(depth-1) + frame[depth]
}

//go:noinline
func fail() {
	panic("on purpose")
}

//go:noinline
func survive() {
	defer func() { _ = recover() }()
	fail()
}

//go:noinline
func run(sum *int) {
	for round := 0; round < 5; round++ {
		survive()
		*sum += descend(99)
	}
}

func main() {
	var sums [16]int
	var group sync.WaitGroup
	for i := range sums {
		group.Add(1)
		go func(sum *int) {
			defer group.Done()
			run(sum)
		}(&sums[i])
	}
	group.Wait()
	fmt.Println(sums)
}
