#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Debian's own programs, under perf and bpftrace.
keep_kallsyms=1
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

# whole_share PER_MILLE
whole_share() {
	local whole all

	# In real time an emulator cannot keep up with perf's default frequency.
	record ${SFU_REAL_TIME:+-F 499} -e cpu-clock -g -- "$install/lib/mix.sh" "$speed"
	read -r whole all < <(LIST_CUT=1 count_whole)
	echo "$whole of $all samples are whole" | note
	expect "$all" -ge 2000
	expect $((1000 * whole)) -ge $(($1 * all))
}

before_each() {
	running
}

bpftrace_probes() {
	local probe libc

	libc=$(echo /usr/lib/*-linux-gnu/libc.so.6)
	# The program must still be there when bpftrace looks for its symbols.
	echo 'import os, time; os.getppid(); time.sleep(600)' >program.py
	bpftrace -c "/usr/bin/python3 -S program.py" -e "
		tracepoint:syscalls:sys_enter_getppid /pid == cpid/ {
			@tracepoint[ustack] = count(); @inside = 1; }
		kprobe:__task_pid_nr_ns /pid == cpid && @inside/ {
			@kprobe[ustack] = count(); @inside = 0; }
		uprobe:$libc:getppid /pid == cpid/ { @uprobe[ustack] = count(); }
		tracepoint:syscalls:sys_enter_clock_nanosleep /pid == cpid/ {
			print(@tracepoint); print(@kprobe); print(@uprobe); exit(); }" >output
	cat output
	for probe in tracepoint kprobe uprobe; do
		expect "$(sed -n "/^@$probe\[/,/^]/p" output | tr -d '\n')" "~" \
			"getppid.*Py_BytesMain.*__libc_start_main.*_start"
	done
}

check "99.9% of the mix's stacks are whole" whole_share 999
check "bpftrace from a tracepoint, a kprobe and a uprobe" bpftrace_probes
finish_in_guest
