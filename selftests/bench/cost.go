// SPDX-License-Identifier: GPL-2.0-only

// Prints the nanoseconds that getppid() takes 32 frames deep, and that depth.
package main

import (
	"fmt"
	"runtime"
	"syscall"
	"time"
)

//go:noinline
func measure() {
	least := time.Hour
	for batch := 0; batch < 15; batch++ {
		start := time.Now()
		for i := 0; i < 100; i++ {
			syscall.Getppid()
		}
		least = min(least, time.Since(start))
	}
	// One more frame makes the system call.
	fmt.Println(float64(least)/100, runtime.Callers(1, make([]uintptr, 64))+1)
}

//go:noinline
func a(left int) {
	if left == 0 {
		measure()
	} else {
		b(left - 1)
	}
}

//go:noinline
func b(left int) { a(left - 1) }

func main() { a(26) }
