// SPDX-License-Identifier: GPL-2.0-only

// Works for ever at everything that makes Go change stacks: calls into C and
// back, the system stack, growing stacks, the scheduler and the collector.
package main

// #cgo CFLAGS: -O2 -fno-omit-frame-pointer
// void through_c(void);
import "C"

import "runtime"

var kept [64][]int

//export backInGo
func backInGo() {
	var callers [16]uintptr
	for i := range kept {
		kept[i] = make([]int, 500)
	}
	for i := 0; i < 10; i++ {
		runtime.Callers(0, callers[:])
	}
}

//go:noinline
func descend(depth int) int {
	var frame [64]int
	if frame[depth] = depth; depth == 0 {
		C.through_c()
		return 0
	}
	return descend(depth-1) + frame[depth/2]
}

func main() {
	done := make(chan int)
	for {
		go func() { done <- descend(20) }()
		<-done
	}
}
