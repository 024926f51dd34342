#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Loading and unloading the module, also when that goes wrong.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

before_each() {
	unload
}

without_module() {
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
	stack_is "leaf middle outer main .*" "$programs/chain-sframe"
	expect "$(status .features.deferral)" "~" ^lost
}

optional_hook_is_owned() {
	insmod "$install/sfu_test.ko" owns=perf_event_output_forward
	load
	stack_is "leaf middle outer main .*" "$programs/chain-sframe"
	expect "$(status .features.deferral)" "~" ^lost
	rmmod sfu_test
}

unload_while_sampling() {
	local round

	trap 'touch "done"' EXIT
	record -a -e cpu-clock -F $((500 / slowdown)) -g -- sh -c \
		"while [ ! -e done ]; do $programs/cold unmap 20; done" &
	local pid=$!
	for round in 1 2 3; do
		load_exactly
		start_daemon
		eventually counter_is end_root -gt 20
		unload
	done
	touch "done"
	wait "$pid"
	expect "$round $(cat /sys/kernel/tracing/enabled_functions)" = "3 "
}

check "the tools say when the module is missing" without_module
check "a hook that is owned stops the load" hook_is_owned
check "so does a hook that is missing" function_is_missing copy_vma "cannot hook copy_vmX"
check "and a function" function_is_missing put_callchain_entry "has no put_callchain_entrX"
check "an optional function that is missing costs its feature" optional_function_is_missing
check "an optional hook that is owned costs its feature" optional_hook_is_owned
check "unloading while stacks are taken" unload_while_sampling
finish_in_guest
