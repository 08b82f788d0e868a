// Goroutines whose calls grow their stacks, wait, move between threads and panic. It prints what it measured.
package main

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const workers, rounds = 8, 10

//go:noinline
func grow(depth int) int {
	var room [512]int
	room[depth%len(room)] = depth
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + room[depth%len(room)]
}

//go:noinline
func handle(round int, name string) int {
	time.Sleep(5 * time.Millisecond)
	return grow(20) + round + len(name)
}

//go:noinline
func block() {
	time.Sleep(time.Millisecond)
	pause := syscall.NsecToTimespec(int64(20 * time.Millisecond))
	for syscall.Nanosleep(&pause, &pause) != nil {
	}
}

//go:noinline
func fail(round int) {
	if round%2 == 1 {
		panic(round)
	}
}

func survive(round int) {
	defer func() { _ = recover() }()
	fail(round)
}

var hops int32

// Its thread goes on with a goroutine that meets no probe, so only the return shows where the call went.
//
//go:noinline
func hop() {
	started, before := make(chan bool), atomic.LoadInt32(&hops)
	go func() {
		close(started)
		for atomic.LoadInt32(&hops) == before {
		}
	}()
	<-started
}

func main() {
	if len(os.Args) > 1 {
		for atomic.LoadInt32(&hops) < 200 {
			hop()
			atomic.AddInt32(&hops, 1)
		}
		return
	}

	var group sync.WaitGroup
	var sum, handling int64

	for worker := 0; worker < workers; worker++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for round := 0; round < rounds; round++ {
				start := time.Now()
				atomic.AddInt64(&sum, int64(handle(round, "a longer name"[:8])))
				atomic.AddInt64(&handling, int64(time.Since(start)))
				survive(round)
			}
			block()
		}()
	}
	group.Wait()
	fmt.Println(sum, handling)
}
