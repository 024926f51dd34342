#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Switching the hooks on and off. Needs two CPUs that run in parallel.
# shellcheck source=selftests/lib/hooks.sh
. "$(dirname "$0")/../lib/hooks.sh"

hooks=/sys/module/sframe_unwind/hooks
tracing=/sys/kernel/tracing
unbound_cpus=/sys/devices/virtual/workqueue/cpumask
all_cpus=$(<$unbound_cpus)

before_each() {
	load idle_grace_ms=1000
	start_daemon
}

probed() {
	awk '!/DISABLED/ { sub(/\+.*/, "", $3); print $3 }' /sys/kernel/debug/kprobes/list
}

# The kernel's functions that ftrace or a kprobe has patched.
patched() {
	awk '/^[^\t ]/ && $1 !~ /^sfu_placeholder/ { print $1 }' "$tracing"/enabled_functions |
		cat - <(probed) | sort | xargs
}

claimed() {
	grep -Lx off "$hooks"/* | sed 's|.*/||' | sort | xargs
}

only_these_are_patched() {
	expect "$(patched)" = "$1"
}

profile_with_deferral() {
	local pages=unmap

	can_trace_perf || pages=warm
	record -g -e "$traced" -- "$programs/cold" "$pages" 20
	expect "$(count_whole)" = "20 20"
}

# Otherwise perf moves to each CPU in turn, to open an event there.
profile_per_thread() {
	record --per-thread -g -e "$traced" -- "$programs/chain"
	expect "$(count_whole)" = "1 1"
}

# one_round [HOW]: profiles once, and waits until the module is as it was.
one_round() {
	local idle

	idle=$(patched)
	"${1:-profile_with_deferral}"
	eventually is_idle
	eventually only_these_are_patched "$idle"
}

states_are_true() {
	local idle round

	eventually hooks_are_off
	idle=$(patched)
	expect "$(claimed)" = "$idle"
	for round in 1 2; do
		set_parameter always_on 1
		sframectl sync
		expect "$(patched)" "~" exit_mmap
		expect "$(claimed)" = "$(patched)"
		expect "$round $(<"$hooks"/exit_mmap)" = "$round fired"
		expect "$(<"$hooks"/get_callchain_buffers)" = on
		switch_off
		eventually only_these_are_patched "$idle"
		expect "$(claimed)" = "$idle"
	done
}

# Once off, a hook must not keep a livepatch out, and must mind one that has come.
owned_in_between() {
	one_round
	insmod "$install/sfu_test.ko" owns=perf_event_output_forward
	stack_is "$whole_chain" "$programs/chain"
	expect "$(status .features.deferral)" "~" ^lost
	rmmod sfu_test
	eventually is_idle
	eventually hooks_are_off
	one_round
}

# ftrace then calls the hooks by another way, from its list of all tracers.
beside_a_tracer() {
	echo exit_mmap perf_callchain_user uprobe_dup_mmap >"$tracing"/set_ftrace_filter
	trap 'echo nop >"$tracing"/current_tracer' EXIT
	echo function >"$tracing"/current_tracer
	one_round
	one_round
	expect "$(<"$tracing"/trace)" "~" exit_mmap
}

# allow_cpus MASK: for every task that may be moved.
allow_cpus() {
	local task

	for task in /proc/[0-9]*; do
		taskset -ap "$1" "${task#/proc/}" >/dev/null 2>&1 || true
	done
}

# override FILE VALUE: until give_cpu_back().
override() {
	echo "$1 $(<"$1")" >>overridden
	echo "$2" >"$1"
}

# Before Linux 6.5, a CPU runs no softirq while its ksoftirqd waits to run. If that
# thread is starved, no grace period ends, and perf hangs even without the module.
softirqs_wait_for_ksoftirqd() {
	printf '%s\n' "$(uname -r)" 6.5 | sort -CV
}

# schedule_ksoftirqd POLICY PRIORITY: that of CPU 1, as chrt takes them.
schedule_ksoftirqd() {
	softirqs_wait_for_ksoftirqd || return 0
	chrt "$1" -p "$2" "$(pgrep -x ksoftirqd/1)"
}

# The scripts that follow in the same boot need their CPUs to run in parallel.
give_cpu_back() {
	local file value

	jobs -p | xargs -r kill -KILL || true
	tac overridden | while read -r file value; do
		echo "$value" >"$file"
	done
	schedule_ksoftirqd --other 0
	allow_cpus "$all_cpus"
}

# No thread of normal priority ever runs on CPU 1. As on an isolated CPU, the kernel's
# unbound work and everything else are kept away from it.
with_a_cpu_taken() {
	local round server=/sys/kernel/debug/sched/fair_server/cpu1/runtime

	trap give_cpu_back EXIT
	override "$unbound_cpus" 1
	allow_cpus 1
	override /proc/sys/kernel/sched_rt_runtime_us -1
	[ ! -e "$server" ] || override "$server" 0
	schedule_ksoftirqd --rr 1
	# perf patches code of its own at the first use and the last, so keep one open.
	perf stat -C 0 -e "$traced" -o /dev/null -- sleep infinity &
	sleep 1
	# Round-robin, since PREEMPT_RT ends no grace period without its threads of priority 1.
	chrt -r 1 taskset 2 sh -c 'while :; do :; done' &
	sleep 1
	taskset 2 touch ran &
	for round in 1 2; do
		one_round profile_per_thread
	done
	test ! -e ran
}

all_cpus_are_in_use() {
	expect "$(nproc) $(<"$unbound_cpus")" = "$(nproc --all) $all_cpus"
}

check "the state of each hook is what ftrace has patched" states_are_true
check "a function that is taken while its hook is off" with_deferral owned_in_between
check "beside another tracer of the same functions" beside_a_tracer
check "on and off while a real-time task has a CPU to itself" with_a_cpu_taken
check "no CPU is left taken" all_cpus_are_in_use
finish_in_guest
