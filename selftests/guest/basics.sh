#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The module by itself, with the daemon, and at load and unload.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

chain='leaf middle outer main'

# Without a table for the C library, the stack may stop at main()'s caller.
native_alone() {
	load_patient
	stack_is "$chain [^ ]+( __libc_start_main[^ ]*)?( _start)?" "$programs/chain-sframe"
	stack_is "leaf middle plugin_inner plugin_entry main .*" \
		"$programs/chain-sframe" dlopen "$programs/libplugin-sframe.so"
	expect "$(counter tables_native)" = 2
	status_is .daemon false
}

same_addresses() {
	# shellcheck disable=SC2016 # for the inner shell
	record -e "$traced" -g -- taskset -c 0 setarch -R \
		sh -c '"$0"; "$1"' "$programs"/twin-{a,wide}
	# The first stack is the shell's.
	expect "$(stacks | tail -n 2)" "~" "^$chain $start.$chain $start\$"
	expect "$(frames ip,sym | grep -wE "${chain// /|}" | sort | uniq -u)" = ""
}

# A remembered step must go with its table.
table_withdrawn() {
	local program=$programs/chain-static pid

	load_patient defer_ms=0 always_on=1
	sframectl convert "$program" -o table
	sframectl load "$program" table
	mkfifo turns
	taskset -c 0 "$program" input <turns &
	pid=$!
	exec 3>turns
	# shellcheck disable=SC2016 # for the inner shell
	record -e "$traced" -g -p "$pid" -- sh -c 'walk() {
			echo >&3
			until sframectl status --json | jq -e ".counters.walks >= $1"; do :; done
		}
		walk 1; sframectl load --remove "$0"; walk 2' "$program" >/dev/null
	exec 3>&-
	expect "$(stacks)" "~" "^$chain [^ ]+ [^ ]+ _start.leaf"
	status_is .ends.root 1
}

stock_is_cut() {
	unload
	expect "$(stack_of "$programs/chain-sframe" | grep -c "^$chain")" = 0
	stack_of "$programs/chain-fp" >stock-fp
	expect "$(cat stock-fp)" "~" "main"
}

# refused FILE REASON
refused() {
	local before

	before=$(counter tables_refused)
	stack_of "$programs/damaged/$1" >ours
	expect "$(counter tables_refused)" = $((before + 1))
	expect "$(table_of "damaged/$1" reason)" "~" "$2"
	expect "$(dmesg | tail -n 5)" "~" "refused the table of .*damaged/$1.*$2"
	# On x86-64 the stock walk goes on into noise, which has no names.
	expect "$(cat ours)" "~" "^$(sed -E 's/( .unknown.)+$//; s/\[unknown\]/[^ ]+/g' stock-fp) ?"
}

thirty_two_bits() {
	local with

	"$programs/chain32" || skip "this kernel runs no 32-bit programs"
	# Where the stack meets a page boundary decides what the stock walk finds.
	sysctl -q kernel.randomize_va_space=0
	record -e page-faults:u -c 1 -g -- "$programs/chain32"
	with=$(stacks | tail -n 1)
	expect "$(counter walks)" = "$1"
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
	load_patient 3>&-
	start_daemon 3>&-
	record -e "$traced" -g -p "$pid" -- sh -c 'sleep 1; echo >&3; sleep 1'
	exec 3>&-
	expect "$(stacks)" "~" "^$chain $start\$"
}

needs_privilege() {
	refuses "as root" as_user 65534 sframectl status
	chmod 666 /dev/sframe_unwind
	refuses "as root" as_user 65534 sframectl tables
	refuses "as root" as_user 65534 unshare -Ur sframectl tables
	chmod 600 /dev/sframe_unwind
}

one_daemon() {
	refuses "another sframed" sframed
	refuses "in use" rmmod sframe_unwind
	stop_daemon
	refuses "sframed is not running" sframectl sync --timeout 0.2
}

without_module() {
	unload
	refuses "not loaded" sframectl status
	refuses "not loaded" sframed
}

# failed_cleanly MESSAGE
failed_cleanly() {
	expect "$(dmesg | grep -c sframe_unwind)" = 1
	expect "$(dmesg)" "~" "$1"
	expect "$(cat /sys/kernel/tracing/enabled_functions)" = ""
	expect "$(echo /dev/sframe_unwind*)" = "/dev/sframe_unwind*"
}

hook_is_owned() {
	insmod "$install/sfu_test.ko" owns=perf_callchain_user
	dmesg -C
	refuses "busy" insmod "$install/sframe_unwind.ko"
	rmmod sfu_test
	failed_cleanly "cannot hook perf_callchain_user"
}

# A copy of the module that looks for FUNCTION under a name that no kernel has.
misspell() {
	LC_ALL=C sed "s/$1\x00/${1%?}X\x00/g" "$install/sframe_unwind.ko" >misspelt.ko
	dmesg -C
}

# function_is_missing FUNCTION MESSAGE
function_is_missing() {
	misspell "$1"
	refuses . insmod misspelt.ko
	failed_cleanly "$2"
}

optional_function_is_missing() {
	misspell perf_output_copy
	insmod misspelt.ko
	expect "$(dmesg)" "~" "no deferral: this kernel has no perf_output_copX"
	stack_is "$chain .*" "$programs/chain-sframe"
	expect "$(status .features.deferral)" "~" ^lost
	unload
}

optional_hook_is_owned() {
	insmod "$install/sfu_test.ko" owns=perf_event_output_forward
	load
	stack_is "$chain .*" "$programs/chain-sframe"
	expect "$(status .features.deferral)" "~" ^lost
	rmmod sfu_test
}

unload_while_sampling() {
	local round

	unload
	record -a -e cpu-clock -F 500 -g -- sh -c \
		"while [ ! -e done ]; do $programs/cold unmap 20; done" &
	local pid=$!
	for round in 1 2 3; do
		load
		start_daemon
		eventually status_is '.ends.root > 20' true
		unload
	done
	touch "done"
	wait "$pid"
	expect "$round $(cat /sys/kernel/tracing/enabled_functions)" = "3 "
}

check "a stock kernel cuts the chain" stock_is_cut
check "insmod alone serves -Wa,--gsframe" native_alone
check "a truncated table is refused" refused truncated truncated
check "an empty table is refused" refused empty empty
check "a zero-filled table is refused" refused zeros magic
check "contradictory counts are refused" refused counts contradict
check "unsorted functions are refused" refused unsorted sorted
check "overlapping functions are refused" refused overlapping overlap
check "32-bit tasks keep the stock walk" thirty_two_bits "$(counter walks)"
check "a process older than the module" older_than_module
check "a new program" stack_is "$chain $start" "$programs/chain"
check "after fork" stack_is "$chain $start" "$programs/chain" fork
check "after exec" stack_is "$chain $start" "$programs/chain" exec
check "after dlopen" stack_is "leaf middle plugin_inner plugin_entry main $start" \
	"$programs/chain" dlopen "$programs/libplugin.so"
check "two programs with the same addresses" same_addresses
check "the device needs privilege" needs_privilege
check "there is one daemon at most" one_daemon
check "a table is withdrawn from a running program" table_withdrawn
check "the tools say when the module is missing" without_module
check "a hook that is owned stops the load" hook_is_owned
check "so does a hook that is missing" function_is_missing copy_vma "cannot hook copy_vmX"
check "and a function" function_is_missing put_callchain_entry "has no put_callchain_entrX"
check "an optional function that is missing costs its feature" optional_function_is_missing
check "an optional hook that is owned costs its feature" optional_hook_is_owned
check "unloading while stacks are taken" unload_while_sampling
finish_in_guest
