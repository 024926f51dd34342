#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Samples that wait for a table with a copy of their stack, while their task runs on.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

tracing=/sys/kernel/tracing

before_each() {
	running others_wait_ms=0
}

# fresh NAME: a program whose content, and so whose table, is new.
fresh() {
	{ cat "$programs/brief"; echo "$work/$1"; } >"$1"
	chmod +x "$1"
}

# profiled COMMAND...: runs it from outside a perf record, whose options are in $on.
profiled() {
	mkfifo control answers
	# shellcheck disable=SC2086 # several words
	perf record -q -N -B --no-bpf-event -o perf.data -g ${on:--a} \
		-D -1 --control fifo:control,answers &
	local perf=$!
	echo enable >control
	read -r <answers
	sframectl sync
	"$@"
	sframectl sync
	eventually nothing_is_held
	kill -INT "$perf"
	wait "$perf" || [ $? = 130 ]
}

nothing_is_held() {
	local held completed expired flushed

	read -r held completed expired flushed < <(
		counter samples_held held_completed held_expired held_flushed)
	expect "$held" = $((completed + expired + flushed))
}

# samples_of PATTERN FIELDS: of the tasks whose name matches. Late ones are no error.
samples_of() {
	perf script -i perf.data --kallsyms /dev/null -F "comm,$2" --no-inline 2>errors |
		awk -v RS= -v ORS='\n\n' -v name="^($1)\$" '$1 ~ name { sub(/^[^\n]*\n?/, ""); print }'
	! grep -vE '^(Warning:|.* out of order events recorded.|.*get_proc_name unsupported|)$' errors >&2
}

# A sample whose process perf has forgotten has no name, but a number after a colon.
share_whole() {
	local whole all

	read -r whole all < <(samples_of "$1|:[0-9]+" ip,dso,dsoff | LIST_CUT=1 whole)
	echo "$whole of $all whole; $(counter held_copied) copies," \
		"$(counter held_expired) expired, $(counter held_no_slot) without room" | note
	expect "$all" -ge "$2"
	expect $((100 * whole)) -ge $((99 * all))
}

run_each() {
	# shellcheck disable=SC2016 # for the inner shell
	dash -c 'for program in $0/*; do $program 1000; done' "$1"
}

# As on any real host. With none loaded, the kernel sets up 2 MiB for BPF's code and
# frees it again for each worker's seccomp filter. This filter allows everything.
keep_a_bpf_program() {
	printf '\6\0\0\0\0\0\377\177' >filter
	setpriv --seccomp-filter filter sleep infinity &
	# shellcheck disable=SC2064 # the pid is known now
	trap "kill $!" EXIT
	eventually grep -q '^Seccomp:.2' "/proc/$!/status"
}

thousand_programs() {
	local n

	((slowdown == 1)) || skip "a debug kernel is too slow to convert them within defer_ms"
	keep_a_bpf_program
	mkdir many
	for n in {1..1000}; do
		fresh "many/$n"
	done
	profiled run_each many
	share_whole '[0-9]+' 3000
}

# The command has ended before its table is made, and perf has read its ring often.
before_the_table() {
	warm_up as_user 1000 true
	signal_daemon STOP
	"$@"
	for _ in 1 2 3 4 5; do
		echo ping >control
		read -r <answers
	done
	signal_daemon CONT
}

# backlog OUTER_FRAMES COMMAND...
backlog() {
	local before

	set_parameter defer_ms 10000
	fresh new
	before=$(counter held_no_slot)
	profiled before_the_table "${@:2}"
	counter_is held_no_slot = "$before"
	samples_of 'new|:[0-9]+' ip,sym | join_frames | grep '^leaf' | sort | uniq -c >stacks
	expect "$(<stacks)" "~" "^ *[0-9]+ leaf middle outer $1\$"
	expect "$(awk '{ print $1 }' stacks)" -ge 400
}

before_exec() {
	set_parameter defer_ms 10000
	fresh new
	profiled before_the_table ./new 125000 true
	expect "$(samples_of new ip,sym | join_frames | grep -c '^leaf')" -ge 400
	expect "$(samples_of true ip,sym | join_frames | grep -c '^leaf')" = 0
}

of_a_shell() {
	on="-p $BASHPID" backlog "$@"
}

never_comes() {
	signal_daemon STOP
	./new 20000
	eventually nothing_is_held
	signal_daemon CONT
}

table_never_comes() {
	local copied expired

	fresh new
	read -r copied expired < <(counter held_copied held_expired)
	profiled never_comes
	counter_is held_copied -ge $((copied + 60))
	counter_is held_expired -ge $((expired + 60))
	expect "$(samples_of new ip,sym | join_frames | grep '^leaf' | sort -u)" = leaf
}

# The true return address was in the task, which has gone. The stack ends before it.
under_uretprobe() {
	local offset

	set_parameter defer_ms 10000
	fresh new
	offset=$(perf probe -x new -D 'middle%return' | sed 's/.*://')
	echo "r:copied $work/new:$offset" >>"$tracing/uprobe_events"
	echo 1 >"$tracing/events/uprobes/copied/enable"
	profiled before_the_table ./new 20000
	echo 0 >"$tracing/events/uprobes/copied/enable"
	echo '-:copied' >>"$tracing/uprobe_events"
	expect "$(samples_of new ip,sym | join_frames | grep '^leaf' | sort -u)" = leaf
}

bpf_is_counted() {
	local before

	cat "$programs/chain" - <<<"$work" >new
	chmod +x new
	start_bpftrace 'comm == "new"'
	local pid=$!
	before=$(counter bpf_missed_table)
	signal_daemon STOP
	./new
	signal_daemon CONT
	counter_is bpf_missed_table = $((before + 1))
	kill -INT "$pid"
	wait "$pid"
}

check "the module and the daemon start" counter_is daemon = 1
check "a backlog of 100 ms, of a process that has exited" backlog "main $start" ./new 125000
check "a backlog of an ordinary user" backlog "main $start" as_user 1000 ./new 125000
check "samples from before an exec keep their program's name" before_exec
check "a backlog, of a thread" backlog "in_thread [^ ]+ [^ ]+" ./new 125000 thread
check "a backlog, of a child of the profiled process" of_a_shell "main $start" ./new 125000
check "a table that never comes" table_never_comes
check "a copy is not walked past a uretprobe" under_uretprobe
check "1,000 new programs of a millisecond" thousand_programs
check "BPF's missed tables are counted" bpf_is_counted
finish_in_guest
