#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Tracking is on while someone profiles, and only then.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

daemon_wakeups() {
	awk '/^voluntary/ { print $2 }' "/proc/$(daemon_pid)/status"
}

idle_until_used() {
	local wakeups

	load idle_grace_ms=500
	start_daemon
	is_idle
	stack_is "$whole_chain" "$programs/chain"
	eventually is_idle
	hooks_are_off
	wakeups=$(daemon_wakeups)
	"$programs/chain-static"
	sleep 1
	expect "$(daemon_wakeups)" = "$wakeups"
	set_parameter always_on 1
	eventually counter_is tables_resident -gt 0
	switch_off
}

profiler_before_insmod() {
	unload
	mkfifo bytes
	record -e "$traced" -g -- "$programs/chain-sframe" input <bytes &
	local pid=$!
	exec 3>bytes
	eventually pgrep -x chain-sframe
	load idle_grace_ms=500 3>&-
	sleep 3
	counter_is tracking = 1
	echo >&3
	exec 3>&-
	wait "$pid"
	expect "$(stacks)" "~" "^leaf middle outer main "
}

check "idle until someone profiles, and again afterwards" idle_until_used
check "a profiler that is older than the module" profiler_before_insmod
finish_in_guest
