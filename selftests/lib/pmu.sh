# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# For the tests of held samples: the PMU in selftests/module, and swap.

load_pmu() {
	# shellcheck disable=SC2154 # from checks.sh
	[ -d /sys/bus/event_source/devices/sfu_test ] || insmod "$install/sfu_test.ko"
}

unload_pmu() {
	[ ! -d /sys/module/sfu_test ] || rmmod sfu_test
}

needs_nmis() {
	[ "$(uname -m)" = x86_64 ] || skip "the test module sends NMIs on x86-64 alone"
	load_pmu
}

# record_nmis CPU COUNT GAP_US PERF_ARGUMENT...: while the other CPU sends them.
record_nmis() {
	record -g "${@:4}" -- taskset -c $((1 - $1)) \
		sh -c "echo $1 $2 $3 >/sys/module/sfu_test/parameters/send"
}

# Until the case ends.
with_swap() {
	head -c 16M /dev/zero >/swap
	chmod 600 /swap
	mkswap /swap
	swapon /swap
	trap 'swapoff /swap' EXIT
}
