# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# For tests that run in a guest.

# shellcheck source=selftests/lib/checks.sh
. "$(dirname "${BASH_SOURCE[0]}")/checks.sh"

parameters=/sys/module/sframe_unwind/parameters
kmemleak=/sys/kernel/debug/kmemleak
# A debug kernel takes about this many times as long over everything.
slowdown=1
[ ! -e $kmemleak ] || slowdown=5
patience=$((60 * slowdown))
# A program that must get some number of samples does this many times the work.
# shellcheck disable=SC2034 # for the tests
speed=${SFU_SPEED:-1}
traced=syscalls:sys_enter_getppid
# What is above main(), where the C library has no name for one function.
# shellcheck disable=SC2034 # for the tests
start='[^ ]+ __libc_start_main[^ ]* _start'

# shellcheck disable=SC2034
whole_chain="leaf middle outer main $start"
daemon_log=$scratch/sframed.log
declare -a daemon_options

# start_daemon OPTION...
start_daemon() {
	sframed "$@" >"$daemon_log" 2>&1 &
	echo $! >"$scratch/sframed.pid"
	sframectl sync --timeout "$patience"
}

daemon_pid() {
	echo "$(<"$scratch/sframed.pid")"
}

daemon_is_busy() {
	grep -qs '^State:.[RD]' "/proc/$(daemon_pid)/status"
}

# sframed logs an answer after it has given it, and so after "sframectl sync" returns.
read_daemon_log() {
	while daemon_is_busy 2>/dev/null; do
		sleep 0.01
	done
	cat "$daemon_log"
}

signal_daemon() {
	kill "-$1" "$(daemon_pid)"
}

stop_daemon() {
	[ -e "$scratch/sframed.pid" ] || return 0
	signal_daemon KILL 2>/dev/null || true
	rm -f "$scratch"/{sframed.pid,reusable}
	eventually counter_is daemon = 0
}

unload() {
	[ -d $parameters ] || return 0
	stop_daemon
	eventually rmmod sframe_unwind
}

forget_earlier_cases() {
	unload
}

# load_exactly PARAMETER...: a fresh module, without a daemon.
load_exactly() {
	unload
	insmod "$install/sframe_unwind.ko" "$@"
}

# The same, except in a guest that is emulated in real time. That is so slow, and
# so dependent on the host's load, that the default time-outs would expire.
load() {
	local patient=({map,others,start}_wait_ms=120000 defer_ms=20000)

	load_exactly ${SFU_REAL_TIME:+"${patient[@]}"} "$@"
}

# running PARAMETER...: the module and sframed. Those of an earlier case will do,
# with their parameters reset, so counters do not start from zero.
running() {
	local name setting

	if [ ! -e "$scratch/reusable" ]; then
		load
		start_daemon "${daemon_options[@]}"
		(cd $parameters && grep . ./*) | sed 's/^..//; s/:/=/' >"$scratch/reusable"
	fi
	declare -A settings
	for setting in $(<"$scratch/reusable") "$@"; do
		settings[${setting%=*}]=${setting#*=}
	done
	for name in "${!settings[@]}"; do
		set_parameter "$name" "${settings[$name]}"
	done
	[ $# = 0 ] || sframectl sync
}

set_parameter() {
	echo "$2" >"$parameters/$1"
}

# with_parameter NAME VALUE COMMAND...
with_parameter() {
	local before

	before=$(<"$parameters/$1")
	set_parameter "$1" "$2"
	"${@:3}"
	set_parameter "$1" "$before"
}

# warm_up COMMAND...: the programs that it runs get their tables now. Without the longer
# wait they could end first, and the module drops the request for a file that nobody maps.
warm_up() {
	with_parameter others_wait_ms 3000 "$@"
	sframectl sync
}

status() {
	sframectl status --json | jq -r "$1"
}

status_is() {
	expect "$(status "$1")" = "$2"
}

# counter_is NAME OPERATOR VALUE
counter_is() {
	expect "$(counter "$1")" "$2" "$3"
}

is_idle() {
	expect "$(counter tracking processes files table_bytes)" = "0 0 0 0"
}

switch_off() {
	set_parameter always_on 0
	eventually is_idle
}

hooks_are_off() {
	expect "$(grep -cE 'perf_event_mmap|exit_mmap' /sys/kernel/tracing/enabled_functions)" = 0
}

has_ended() {
	! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

# as_user UID COMMAND...
as_user() {
	setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"
}

# table_of NAME FIELD: of the newest file whose path ends in NAME.
table_of() {
	sframectl tables --json |
		jq -r --arg name "$1" \
			"[.tables[] | select(.file | endswith(\$name))][-1].$2"
}

table_is_resident() {
	expect "$(table_of "$1" state)" = resident
}

# perf reads all of the kernel's symbols at each start, which is nine tenths of a
# short recording's time. It needs only the few that give the kernel's bounds.
shorten_kallsyms() {
	[ -s /tmp/kallsyms ] ||
		grep -m 4 -E ' (_text|_stext|_etext|_edata)$' /proc/kallsyms >/tmp/kallsyms
	mountpoint -q /proc/kallsyms || mount --bind /tmp/kallsyms /proc/kallsyms
}

restore_kallsyms() {
	! mountpoint -q /proc/kallsyms || umount -l /proc/kallsyms
}

record() {
	perf record -q -N -B --no-bpf-event -o "$work/perf.data" "$@"
}

# start_bpftrace PREDICATE: as $!, which prints each traced call's stack into "bpf".
start_bpftrace() {
	bpftrace -B line -e "tracepoint:$traced /$1/"' { printf("%s\n", ustack(raw)); }
		BEGIN { printf("ready\n"); }' >bpf &
	# It may have to wait for the tables of LLVM, in an emulator.
	patience=300 eventually grep -q ready bpf
	# If it were preempted while it reads a map, the kernel would drop that CPU's
	# events, for perf too.
	chrt -a -f -p 1 $!
	sframectl sync
}

# Reads "perf script" output; prints each sample's user functions on a line.
join_frames() {
	awk 'NF == 0 { if (seen) print substr(line, 2); line = ""; seen = 0; next }
	     { seen = 1 } $1 !~ /^ffff............$/ { line = line " " $2 }'
}

perf_chatter='get_proc_name unsupported|perf-read-vdso'

# The tests need no kernel symbols, which take seconds to read. perf chatters
# about its own unwinder and a missing helper; anything else is a failure.
read_with() {
	perf "$1" -i "$work/perf.data" --kallsyms /dev/null "${@:2}" 2>"$work/perf.errors"
	! grep -vE "$perf_chatter" "$work/perf.errors" >&2
}

frames() {
	read_with script -F "$1" --no-inline --max-stack 2000
}

stacks() {
	frames ip,sym | join_frames
}

# stack_of COMMAND...: at each traced call that it makes.
stack_of() {
	record -e $traced -g -- "$@" >&2
	stacks
}

# stack_is PATTERN COMMAND...
stack_is() {
	expect "$(stack_of "${@:2}")" "~" "^$1\$"
}

# Prints "WHOLE ALL", of the samples that have a user stack.
count_whole() {
	local counts

	counts=$(frames ip,dso,dsoff | whole) || counts="perf failed"
	echo "$counts"
}

stepped() {
	MARKS=1 step_check -k -m "$@"
}

# An object is reported once it is five seconds old, and on the second scan.
nothing_leaked() {
	sleep 6
	echo scan >$kmemleak
	echo scan >$kmemleak
	expect "$(head -n 60 $kmemleak)" = ""
}

finish_in_guest() {
	before_each() { :; }
	restore_kallsyms
	check "the module unloads" unload
	[ ! -e $kmemleak ] || check "nothing has leaked" nothing_leaked
	finish
}

[ -n "${keep_kallsyms:-}" ] || shorten_kallsyms
