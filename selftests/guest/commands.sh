#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# sframectl's stack, explain and status.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

export DEBUGINFOD_URLS=
odd_name=$'a "b"\n\e[31m'
odd_text='a "b"\\x0a\\x1b\[31m'

# Both print "TID ADDRESS..." for each thread.
ours() {
	sframectl stack --json "$@" |
		jq -r '.threads[] | [.tid, .frames[].address] | join(" ")' | sort
}

by_elfutils() {
	eu-stack -q -n 0 "$@" | awk '/^TID/ { printf "\n%d", $2 }
		/^#/ { sub(/0x0*/, "0x", $2); printf " %s", $2 }' | grep . | sort
}

all_asleep() {
	expect "$(cat "/proc/$1"/task/*/stat | awk '{ print $(NF - 49) }' | xargs)" = "$2"
}

start_python() {
	ulimit -c unlimited
	python3 -c '
import signal, threading, time
def deep(n): return sorted([n], key=lambda n: deep(n - 1) if n else time.sleep(9999))
threading.Thread(target=deep, args=(5,)).start()
threading.Thread(target=threading.Event().wait).start()
open("started", "w").close()
signal.pause()' &
	echo $! >python.pid
	eventually test -e started
	eventually all_asleep $! "S S S"
}

live_python() {
	local pid

	start_python
	pid=$(cat python.pid)
	ours "$pid" >live
	by_elfutils -p "$pid" | diff live -
	expect "$(wc -l <live) $(wc -w <live)" "~" "^3 [0-9]{2,}\$"
	expect "$(sframectl stack "$pid")" "~" "end: +root.* pause .* Py_BytesMain .*/python3"
	eventually all_asleep "$pid" "S S S"
	kill -STOP "$pid"
	eventually all_asleep "$pid" "T T T"
	ours "$pid" >/dev/null
	eventually all_asleep "$pid" "T T T"
	kill -CONT "$pid"
	eventually all_asleep "$pid" "S S S"
	refuses "run this as root" as_user 1000 sframectl stack "$pid"
	kill "$pid"
}

# dump PID NAME
dump() {
	echo "$work/$2" >/proc/sys/kernel/core_pattern
	kill -ABRT "$1"
	eventually has_ended "$1"
}

# Leaves python.core, and the stacks from before and after the dump.
dump_python() {
	start_python
	ours "$(<python.pid)" >live
	dump "$(<python.pid)" python.core
	ours --core python.core >dumped
}

python_core() {
	dump_python
	by_elfutils --core python.core | diff dumped -
	expect "$(wc -w <dumped)" = "$(wc -w <live)"
	dd if=python.core bs=1M status=none | ours --core - | diff dumped -
}

# The main thread's stack is near the end.
truncated_core() {
	dump_python
	head -c -200000 python.core >short.core
	sframectl stack --json --core short.core >report 2>errors
	expect "$(cat errors)" "~" "short.core: truncated, at [0-9]+ of $(stat -c %s python.core) bytes"
	expect "$(jq -c '[.truncated, .threads[].end]' report)" = '[true,"unreadable","root","root"]'
	expect "$(ours --core short.core | tail -n 2)" = "$(tail -n 2 dumped)"
	head -c 1000 python.core >short.core
	refuses "truncated before" sframectl stack --core short.core
}

functions_in() {
	jq -r '[.threads[0].frames[].function] | join(" ")' "$1"
}

# Prints the pid of PROGRAM, once it waits for input.
start_reader() {
	ulimit -c unlimited
	[ -e silence ] || mkfifo silence
	"$@" input <>silence >/dev/null &
	eventually grep -q pipe_read /proc/$!/stack
	echo $!
}

changed_binary() {
	cp "$programs/chain" "$odd_name"
	dump "$(start_reader "./$odd_name")" chain.core
	sframectl stack --json --core chain.core >report
	expect "$(functions_in report)" "~" " main .* _start\$"
	cp "$programs/twin-b" "$odd_name"
	sframectl stack --json --core chain.core >report 2>errors
	expect "$(cat errors)" "~" "$odd_text: no longer matches the core; not used"
	expect "$(jq -r '.unused_files[].file' report)" "~" "$odd_text\$"
	expect "$(functions_in report | grep -cw main)" = 0
}

as_core_handler() {
	local pid

	pid=$(start_reader "$programs/chain")
	echo "|$install/bin/sframectl stack --core - --json -o $work/crash" \
		>/proc/sys/kernel/core_pattern
	kill -SEGV "$pid"
	eventually jq -e ".pid == $pid" crash
	expect "$(functions_in crash)" "~" " main .* _start\$"
}

own_process() {
	local pid

	pid=$(start_reader setpriv --reuid 1000 --regid 1000 --clear-groups "$programs/chain")
	as_user 1000 sframectl stack --json "$pid" >report
	kill "$pid"
	expect "$(functions_in report)" "~" " main .* _start\$"
}

# explained FILTER PATTERN COMMAND...
explained() {
	"${@:3}" &
	local pid=$!
	sleep 0.5
	sframectl explain --json --duration 1 "$pid" >report
	kill "$pid"
	expect "$(jq -r "$1" report)" "~" "$2"
}

first_stop='.stops[0] | [.reason, .function, .file, .fix] | join(" ")'

explain() {
	running
	explained '[.whole_percent, (.stops | length)] | join(" ")' "^100(.00)? 0\$" \
		"$programs/greedy" spin 0
	explained "$first_stop" "^depth outer .*perf_event_max_stack" "$programs/chain" spin 200
	explained "$first_stop" "^unknown_code +have the JIT" jit unregistered
	load table_budget_mb=0
	start_daemon
	explained "$first_stop" "^table_evicted .*table_budget_mb" "$programs/greedy" spin 0
	refuses "did not run" sframectl explain --duration 0.1 "$(start_reader "$programs/chain")"
	refuses "there is no process 999999" sframectl explain 999999
}

status_names_files() {
	load
	cp "$programs/greedy" "$odd_name"
	explained "$first_stop" "^no_table spin .*$odd_text run 'systemctl" "./$odd_name" spin 0
	expect "$(status '.cut_in[0].file')" "~" "$odd_text\$"
	expect "$(status '.cut_in[0].stacks')" -ge 50
	expect "$(sframectl status 2>errors | grep -c $'\e')" = 0
	expect "$(cat errors)" "~" "sframed is not running"
	sframectl status --prometheus >metrics
	expect "$(grep -cF 'a \"b\"\\x0a\\x1b[31m"} ' metrics)" = 1
	expect "$(grep -vE '^(# (HELP|TYPE) \w+ .+|\w+(\{\w+="([^"\\]|\\["\\])*"\})? [0-9]+)$' metrics)" = ""
	expect "$(sed -n 's/^sframe_unwind_table_budget_bytes //p' metrics)" = \
		"$(status .memory.budget_bytes)"
}

alerts_use_real_metrics() {
	local name

	running
	sframectl status --prometheus >metrics
	grep -oE 'sframe_unwind_\w+(\{reason="\w+")?' "$install/alerts.yml" | sort -u >used
	expect "$(wc -l <used)" -ge 8
	while read -r name; do
		grep -q "^${name}[ {}]" metrics || expect "$name" = "a metric"
	done <used
}

# Cores keep each file's first page, which is Debian's default but not every kernel's.
echo 0x33 >/proc/$$/coredump_filter
check "stack: a live python3, as eu-stack has it" live_python
check "stack: its core, from a file and a pipe" python_core
check "stack: a truncated core" truncated_core
check "stack: a binary that has changed since the dump" changed_binary
check "stack: as a core_pattern handler" as_core_handler
check "stack: a user's own process" own_process
check "explain" explain
check "status names the files in which stacks end" status_names_files
check "the example alerts use metrics that exist" alerts_use_real_metrics
finish_in_guest
