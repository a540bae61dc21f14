// Goroutines recurse with large frames, so their stacks move, and sleep, so they change threads.
// The argument is the number of rounds, by default 5.
package main

import (
	"fmt"
	"os"
	"strconv"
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
func run(rounds int, sum *int) {
	for round := 0; round < rounds; round++ {
		survive()
		*sum += descend(99)
	}
}

func main() {
	rounds := 5
	if len(os.Args) > 1 {
		rounds, _ = strconv.Atoi(os.Args[1])
	}
	var sums [16]int
	var group sync.WaitGroup
	for i := range sums {
		group.Add(1)
		go func(sum *int) {
			defer group.Done()
			run(rounds, sum)
		}(&sums[i])
	}
	group.Wait()
	fmt.Println(sums)
}
