#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The module's stack at every instruction of every awkward frame.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

before_each() {
	running always_on=1
}

stock_go_stack() {
	unload
	stack_of "$programs/mixed" "$@" | tail -n 1
}

mixed() {
	local ours stock pattern=$1

	shift
	stock=$(stock_go_stack "$@")
	running always_on=1
	ours=$(stack_of "$programs/mixed" "$@" | tail -n 1)
	echo "stock: $stock" | note
	expect "$ours" "~" "^$pattern\$"
	expect "$(wc -w <<<"$ours")" -ge "$(wc -w <<<"${stock//\[unknown\]/}")"
}

stock_go() {
	expect "$(stock_go_stack)" "~" main.outer
}

check "the stock kernel follows Go's frame pointers" stock_go
check "the module and the daemon start" counter_is daemon = 1
for name in $("$programs/frames"); do
	# The CFI of AArch64's swapcontext() is wrong where a context resumes.
	excuse=()
	[ "$name $(uname -m)" != "contexts aarch64" ] || excuse=(-c)
	check "$name" stepped "${excuse[@]}" "$programs/frames" "$name" "$programs/libtls.so"
done
for program in "$programs"/frames-*; do
	for name in plain large; do
		check "$name, in ${program##*/}" stepped "$program" $name
	done
done
check "signals, in frames-fp" stepped "$programs/frames-fp" signals
check "C++ exceptions" stepped -n 20000 "$programs/throw"
in_go='main.inner main.outer main.main runtime.main runtime.goexit[^ ]*'
in_c='[^ ]*getppid c_inner c_outer [^ ]*c_outer runtime.asmcgocall[^ ]*'
in_c+=" runtime.cgocall [^ ]*c_outer[^ ]* $in_go"
check "Go" mixed "syscall.[^ ]+ $in_go"
check "cgo" mixed "$in_c" cgo
check "uprobes and uretprobes" probes
finish_in_guest
