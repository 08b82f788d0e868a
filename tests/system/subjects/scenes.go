// Scenes whose stacks are known: scenes SCENE... MILLISECONDS. Each runs for that much CPU time.
package main

/*
#include <sys/syscall.h>
#include <unistd.h>

extern void calledBack(void);

__attribute__((noinline)) static void spin_in_c(void) { for (volatile int i = 0; i < 1000000; i++); }
__attribute__((noinline)) static void work_in_c(void) { spin_in_c(); __asm__ volatile(""); }
static void call_back(void) { calledBack(); }
static void nap_in_c(void) { usleep(50000); }
static void hang_in_c(void) { for (;;) syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0); }
*/
import "C"

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var sink int

//go:noinline
func spin() {
	for i := 0; i < 1000000; i++ {
		sink += i
	}
}

func inlined() {
	spin() // @inlined
}

//go:noinline
func outer() {
	inlined() // @outer
}

//go:noinline
func generic[T any](value T) { spin() }

//go:noinline
func onSystemStack() {
	var callers [16]uintptr
	for i := 0; i < 1000; i++ {
		runtime.Callers(0, callers[:])
	}
}

//go:noinline
func readClock() {
	for i := 0; i < 10000; i++ {
		time.Now()
	}
}

//go:noinline
func descend(depth int, then func()) int {
	var room [24]int
	if room[depth%24] = depth; depth == 0 {
		then()
		return 0
	}
	return descend(depth-1, then) + room[depth%23]
}

//go:noinline
func growStack() {
	done := make(chan bool)
	go descend(200, func() { close(done) })
	<-done
}

//export calledBack
func calledBack() { spin() }

//go:noinline
func callC() { C.work_in_c() }

//go:noinline
func callThroughC() { C.call_back() }

//go:noinline
func readByte(fd int) { syscall.Read(fd, make([]byte, 1)) }

//go:noinline
func writeByte(fd int) { syscall.Write(fd, []byte{1}) }

//go:noinline
func block() {
	var ends [2]int
	runtime.LockOSThread()
	syscall.Pipe(ends[:])
	go func() {
		for i := 0; i < 4; i++ {
			C.nap_in_c()
			writeByte(ends[1])
		}
	}()
	for i := 0; i < 4; i++ {
		readByte(ends[0])
	}
	// The line comes once the thread has hung for a while.
	go func(call string) {
		for naps := 0; naps < 2; C.nap_in_c() {
			if now, _ := os.ReadFile(call); strings.HasPrefix(string(now), strconv.Itoa(syscall.SYS_PPOLL)+" ") {
				naps++
			}
		}
		os.Stdout.WriteString("\n")
	}("/proc/self/task/" + strconv.Itoa(syscall.Gettid()) + "/syscall")
	C.hang_in_c()
}

type node struct{ left, right *node }

var forest [64]*node

func tree(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{tree(depth - 1), tree(depth - 1)}
}

//go:noinline
func makeGarbage() {
	sink++
	forest[sink%len(forest)] = tree(14)
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	scenes := map[string]func(){
		"inlined": outer, "system": onSystemStack, "clock": readClock, "grow": growStack,
		"c": callC, "callback": callThroughC, "block": block, "garbage": makeGarbage,
		"generic": func() { generic(struct{ a, b int }{}) },
		"deep":    func() { descend(500, spin) },
	}
	milliseconds, _ := strconv.Atoi(os.Args[len(os.Args)-1])
	for _, name := range os.Args[1 : len(os.Args)-1] {
		for end := cpuTime() + time.Duration(milliseconds)*time.Millisecond; cpuTime() < end; {
			scenes[name]()
		}
	}
}
