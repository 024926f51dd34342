#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The module's stack at every instruction of every awkward frame.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

prepare() {
	load_patient always_on=1
	start_daemon
}

mixed() {
	local ours stock pattern=$1

	shift
	ours=$(stack_of "$programs/mixed" "$@" | tail -n 1)
	stock=$(tail -n 1 "stock-$#")
	echo "stock: $stock" | note
	expect "$ours" "~" "^$pattern\$"
	expect "$(wc -w <<<"$ours")" -ge "$(wc -w <<<"${stock//\[unknown\]/}")"
}

stock_go() {
	unload
	stack_of "$programs/mixed" >stock-0
	stack_of "$programs/mixed" cgo >stock-1
	expect "$(cat stock-0)" "~" main.outer
}

check "the stock kernel follows Go's frame pointers" stock_go
check "the module and the daemon start" prepare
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
# On AArch64, Go does not chain its frame pointers across the switch of stacks.
[ "$(uname -m)" = aarch64 ] || in_c+=" runtime.cgocall [^ ]*c_outer[^ ]* $in_go"
check "Go" mixed "syscall.[^ ]+ $in_go"
check "cgo" mixed "$in_c" cgo
check "uprobes and uretprobes" probes
finish_in_guest
