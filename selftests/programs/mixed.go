// SPDX-License-Identifier: GPL-2.0-only

// Makes the traced call from C, called from Go, on another stack than Go's.
package main

/*
#cgo CFLAGS: -O2 -fomit-frame-pointer
#include <unistd.h>
static __attribute__((noinline)) int c_inner(void) { volatile int pad[20]; pad[0] = getppid(); return pad[0]; }
__attribute__((noinline)) int c_outer(void) { return c_inner() + 1; }
*/
import "C"

import (
	"os"
	"syscall"
)

//go:noinline
func inner() int {
	if len(os.Args) > 1 {
		return int(C.c_outer())
	}
	return syscall.Getppid()
}

//go:noinline
func outer() int {
	return inner() + 1
}

func main() {
	if outer() < 0 {
		os.Exit(1)
	}
}
