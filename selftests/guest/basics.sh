#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The module by itself, and with the daemon.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

chain='leaf middle outer main'

# Without a table for the C library, the stack may stop at main()'s caller.
native_alone() {
	load
	stack_is "$chain [^ ]+( __libc_start_main[^ ]*)?( _start)?" "$programs/chain-sframe"
	stack_is "leaf middle plugin_inner plugin_entry main .*" \
		"$programs/chain-sframe" dlopen "$programs/libplugin-sframe.so"
	expect "$(counter tables_native)" = 2
	status_is .daemon false
}

with_daemon() {
	running
	"$@"
}

same_addresses() {
	running
	# shellcheck disable=SC2016 # for the inner shell
	record -e "$traced" -g -- taskset -c 0 setarch -R \
		sh -c '"$0"; "$1"' "$programs"/twin-{a,wide}
	# The first stack is the shell's.
	expect "$(stacks | tail -n 2)" "~" "^$chain $start.$chain $start\$"
	expect "$(frames ip,sym | grep -wE "${chain// /|}" | sort | uniq -u)" = ""
}

# The kernel prepares one sample, and writes it for each of these events in turn.
two_events() {
	local shortened=3

	# On arm64, perf may add lr to the frames of the second event.
	[ "$(uname -m)" != aarch64 ] || shortened=4
	running
	record -e faults/period=1/u -e faults/period=1,max-stack=3/u -e faults/period=1/u -g -- \
		"$programs/chain"
	frames ip | awk -v RS= '{ $1 = $1; print }' | sort | uniq -c >counted
	awk -v shortened="$shortened" 'NF - 1 > shortened' counted >long
	expect "$(wc -l <long)" -ge 5
	expect "$(awk '$1 % 2' long)" = ""
}

# A cached rule must go with its table.
table_withdrawn() {
	local program=$programs/chain-static pid

	load defer_ms=0 always_on=1
	sframectl convert "$program" -o table
	sframectl load "$program" table
	mkfifo turns
	taskset -c 0 "$program" input <turns &
	pid=$!
	exec 3>turns
	# shellcheck disable=SC2016 # for the inner shell
	record -e "$traced" -g -p "$pid" -- sh -c 'walk() {
			echo >&3
			until [ "$(counter walks)" -ge $1 ]; do sleep 0.1; done
		}
		walk 1; sframectl load --remove "$0"; walk 2' "$program" >/dev/null
	exec 3>&-
	expect "$(stacks)" "~" "^$chain [^ ]+ [^ ]+ _start.leaf"
	status_is .ends.root 1
}

# The stock kernel's stack of a program with frame pointers. It is taken only once.
stock_stack() {
	if [ ! -s "$scratch/stock" ]; then
		unload
		stack_of "$programs/chain-fp" >"$scratch/stock"
	fi
	cat "$scratch/stock"
}

stock_is_cut() {
	unload
	expect "$(stack_of "$programs/chain-sframe" | grep -c "^$chain")" = 0
	expect "$(stock_stack)" "~" "main"
}

without_daemon() {
	stop_daemon
	[ -d "$parameters" ] || load
}

# refused FILE REASON
refused() {
	local before

	stock_stack >stock-fp
	without_daemon
	before=$(counter tables_refused)
	stack_of "$programs/damaged/$1" >ours
	expect "$(counter tables_refused)" = $((before + 1))
	expect "$(table_of "damaged/$1" reason)" "~" "$2"
	expect "$(dmesg | tail -n 5)" "~" "refused the table of .*damaged/$1.*$2"
	# On x86-64 the stock walk goes on into noise, which has no names.
	expect "$(cat ours)" "~" "^$(sed -E 's/( .unknown.)+$//; s/\[unknown\]/[^ ]+/g' stock-fp) ?"
}

thirty_two_bits() {
	local with walks

	"$programs/chain32" || skip "this kernel runs no 32-bit programs"
	without_daemon
	walks=$(counter walks)
	# Where the stack meets a page boundary decides what the stock walk finds.
	sysctl -q kernel.randomize_va_space=0
	record -e page-faults:u -c 1 -g -- "$programs/chain32"
	with=$(stacks | tail -n 1)
	expect "$(counter walks)" = "$walks"
	unload
	record -e page-faults:u -c 1 -g -- "$programs/chain32"
	sysctl -q kernel.randomize_va_space=2
	expect "$with" "~" ^leaf
	expect "$with" = "$(stacks | tail -n 1)"
}

older_than_module() {
	unload
	mkfifo bytes
	"$programs/chain" input <bytes &
	local pid=$!
	exec 3>bytes
	eventually grep -q chain "/proc/$pid/comm"
	load 3>&-
	start_daemon 3>&-
	# shellcheck disable=SC2016 # for the inner shell
	record -e "$traced" -g -p "$pid" -- \
		sh -c 'echo >&3; until [ "$(counter walks)" -ge 1 ]; do sleep 0.1; done'
	exec 3>&-
	expect "$(stacks)" "~" "^$chain $start\$"
}

needs_privilege() {
	running
	refuses "as root" as_user 65534 sframectl status
	chmod 666 /dev/sframe_unwind
	refuses "as root" as_user 65534 sframectl tables
	refuses "as root" as_user 65534 unshare -Ur sframectl tables
	chmod 600 /dev/sframe_unwind
}

one_daemon() {
	running
	refuses "another sframed" sframed
	refuses "in use" rmmod sframe_unwind
	stop_daemon
	refuses "sframed is not running" sframectl sync --timeout 0.2
}

check "a stock kernel cuts the chain" stock_is_cut
check "insmod alone serves -Wa,--gsframe" native_alone
check "a truncated table is refused" refused truncated truncated
check "an empty table is refused" refused empty empty
check "a zero-filled table is refused" refused zeros magic
check "contradictory counts are refused" refused counts contradict
check "unsorted functions are refused" refused unsorted sorted
check "overlapping functions are refused" refused overlapping overlap
check "32-bit tasks keep the stock walk" thirty_two_bits
check "a process older than the module" older_than_module
check "a new program" with_daemon stack_is "$chain $start" "$programs/chain"
check "after fork" with_daemon stack_is "$chain $start" "$programs/chain" fork
check "after exec" with_daemon stack_is "$chain $start" "$programs/chain" exec
check "after dlopen" with_daemon \
	stack_is "leaf middle plugin_inner plugin_entry main $start" \
	"$programs/chain" dlopen "$programs/libplugin.so"
check "two programs with the same addresses" same_addresses
check "several events on one page fault" two_events
check "the device needs privilege" needs_privilege
check "there is one daemon at most" one_daemon
check "a table is withdrawn from a running program" table_withdrawn
finish_in_guest
