// SPDX-License-Identifier: GPL-2.0-only

// Goes through each of Go's switches between stacks, to be sampled or stepped.
package main

/*
#cgo CFLAGS: -O2 -D_GNU_SOURCE -fomit-frame-pointer
int c_choose_duration(void);
void c_spin(void);
void c_call_back(int grow);
void c_stepped(void);
*/
import "C"

import (
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
)

var (
	total, spins int
	stepped      = os.Getenv("MARKS") != ""
	pid          = os.Getpid() // also that of the first thread
	nowhere      *int
)

// Keeps main() on the first thread, and so keeps other goroutines off it.
func init() {
	runtime.LockOSThread()
}

func nameThreads(name string) {
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		os.WriteFile("/proc/self/task/"+thread.Name()+"/comm", []byte(name), 0)
	}
}

func userTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano())
}

//go:noinline
func repeat(body func()) {
	if stepped {
		body()
		return
	}
	nameThreads("hot")
	for left := 400 * time.Millisecond; left > 0; {
		before := userTime()
		for i := 0; i < 5; i++ {
			body()
		}
		// Time in which a busy host has paused the guest gives no samples.
		left -= min(userTime()-before, 4*time.Millisecond)
	}
	nameThreads("cold")
}

//go:noinline
func addUp() {
	for i := 0; i < spins; i++ {
		total += i
	}
}

// The runtime walks a stack from the system stack.
//
//go:noinline
func traceBack() {
	var callers [2]uintptr
	for i := 0; i <= spins/1000; i++ {
		total += runtime.Callers(0, callers[:])
	}
}

//go:noinline
func readClock() {
	for i := 0; i <= spins/1000; i++ {
		total += time.Now().Nanosecond()
	}
}

// Needs more stack than a goroutine starts with.
//
//go:noinline
func largeFrame(index int) int {
	var words [4000]int
	words[index] = total
	return words[total&1]
}

//go:noinline
func growElsewhere() {
	result := make(chan int)
	go func() { result <- largeFrame(1) }()
	total += <-result
}

//go:noinline
func signalSelf() {
	syscall.Tgkill(pid, pid, syscall.SIGUSR2)
}

// The signal handler makes it look as if the faulting instruction made a call.
//
//go:noinline
func fault() {
	total += *nowhere
}

//go:noinline
func survive() {
	defer func() {
		addUp()
		recover()
	}()
	fault()
}

//export calledBack
func calledBack(grow C.int) {
	if grow != 0 {
		total += largeFrame(1)
	} else {
		repeat(addUp)
	}
}

//go:noinline
func work(name string) {
	bodies := map[string]func(){"plain": addUp, "systemstack": traceBack,
		"clock": readClock, "grow": growElsewhere, "signal": signalSelf,
		"fault": survive, "yield": runtime.Gosched}

	switch name {
	case "c":
		C.c_spin()
	case "callback":
		C.c_call_back(0)
	case "moved":
		C.c_call_back(1)
	default:
		repeat(bodies[name])
	}
}

// Takes back any request to preempt this goroutine that the monitor has made.
//
//export reschedule
func reschedule() {
	runtime.Gosched()
}

//export steppedWork
func steppedWork() {
	work(os.Args[1])
}

func main() {
	debug.SetGCPercent(-1)
	spins = int(C.c_choose_duration())
	if stepped {
		C.c_stepped()
	}
	work(os.Args[1])
}
