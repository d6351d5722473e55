// Go's runtime stops its threads with SIGURG, and never sends another until the last has arrived.
package main

import "C" // Linking with libc lets the agent in.

import (
	"fmt"
	"runtime"
)

//go:noinline
func work() {
	for {
	}
}

func main() {
	runtime.GOMAXPROCS(2)
	go work()
	var statistics runtime.MemStats
	for i := 0; i < 300; i++ {
		// Stops the world.
		runtime.ReadMemStats(&statistics)
		for k := 0; k < 2000000; k++ {
		}
	}
	fmt.Println("finished")
}
