// A Go program to take stacks of.
package main

import (
	"syscall"
	"time"
)

func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func inner() (sum int) {
	for i := 0; i < 1000000; i++ {
		sum += i * i
	}
	return sum
}

//go:noinline
func outer() {
	for cpuTime() < 400*time.Millisecond {
		inner()
	}
}

func main() {
	outer()
}
