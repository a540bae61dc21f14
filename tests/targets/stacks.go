// Spends CPU time in a goroutine, beneath two callers.
package main

var sink uint64

//go:noinline
func spin(rounds int) {
	for i := 0; i < rounds; i++ {
		sink = sink*6364136223846793005 + 1
	}
}

//go:noinline
func heavy() { spin(150_000_000) }

var kept []*int

// The runtime makes these on the thread's own stack.
//
//go:noinline
func allocate() {
	for i := 0; i < 20_000; i++ {
		kept = make([]*int, 8000)
	}
}

//go:noinline
func work(done chan bool) {
	heavy()
	allocate()
	done <- true
}

func main() {
	done := make(chan bool)
	go work(done)
	<-done
}
