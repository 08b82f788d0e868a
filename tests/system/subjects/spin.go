// A Go program to take stacks of.
package main

import "time"

//go:noinline
func inner() (sum int) {
	for i := 0; i < 1000000; i++ {
		sum += i * i
	}
	return sum
}

//go:noinline
func outer() {
	for start := time.Now(); time.Since(start) < 400*time.Millisecond; {
		inner()
	}
}

func main() {
	outer()
}
