# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# For the guest that has Java and the other runtimes.

# shellcheck source=selftests/lib/profilers.sh
. "$(dirname "${BASH_SOURCE[0]}")/profilers.sh"

# shellcheck disable=SC2034 # for the scripts
fixtures=$programs/runtimes
user=(setpriv --reuid 1000 --regid 1000 --clear-groups)
export HOME=/tmp
# Samples that have been held may come late.
perf_chatter+='|^Warning:$|out of order events recorded'

before_each() {
	end_background
	chmod 777 .
	running
}

jdk() {
	echo /usr/lib/jvm/java-"$1"-openjdk-*
}

# is_mostly_whole TOOL MINIMUM: reads stacks as "perf script" prints them.
is_mostly_whole() {
	local whole all deep

	read -r whole all deep < <(LIST_CUT=1 whole -d)
	echo "$1: $whole of $all whole, and $deep more as deep as perf allows" | note
	expect "$all" -ge "$2"
	expect $((100 * whole)) -ge $((99 * all))
}

perf_is_whole() {
	frames ip,dso,dsoff | is_mostly_whole perf "${1:-500}"
}

# One bpftrace serves a whole script, since it takes long to start.
start_shared_bpftrace() {
	[ ! -e "$scratch/bpf" ] || return 0
	bpftrace -B line -e 'profile:hz:997 /uid == 1000/ {
			printf("%d %s\n", pid, ustack(raw)); }
		BEGIN { printf("ready\n\n"); }' >"$scratch/bpf" 2>/dev/null &
	echo $! >"$scratch/bpftrace.pid"
	patience=300 eventually grep -q ready "$scratch/bpf"
}

end_shared_bpftrace() {
	[ -e "$scratch/bpf" ] || return 0
	kill "$(<"$scratch/bpftrace.pid")"
	eventually has_ended "$(<"$scratch/bpftrace.pid")"
	rm "$scratch/bpf"
}

forget_earlier_cases() {
	end_shared_bpftrace
	end_background
	unload
}

has_run_for() {
	expect "$(awk '{ print $14 + $15 }' "/proc/$1/stat")" -ge "$2"
}

# start_busy COMMAND...: as $busy, which has got past its start when this returns.
start_busy() {
	in_background "${user[@]}" "$@" >/dev/null
	busy=$!
	patience=600 eventually has_run_for "$busy" "${warm_up:-60}"
}

# record_busy OPTION...
record_busy() {
	record "$@" -g -p "$busy" -- sleep 0.6
}

# whole_in_both COMMAND...: in perf and in bpftrace, which attach to it as it runs.
whole_in_both() {
	local before

	start_shared_bpftrace
	start_busy "$@"
	sframectl sync
	before=$(wc -l <"$scratch/bpf")
	record_busy -e cpu-clock
	cp "/proc/$busy/maps" maps
	tail -n "+$((before + 1))" "$scratch/bpf" >bpf
	end_background
	perf_is_whole
	python3 -S "$install/programs/runtimes/raw_stacks.py" "$busy" maps <bpf |
		is_mostly_whole bpftrace 100
}

finish_with_runtimes() {
	end_shared_bpftrace
	end_background
	finish_in_guest
}
