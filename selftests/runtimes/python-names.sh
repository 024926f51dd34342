#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The names of Python's functions, for each version, in the executable and the library.
# shellcheck source=selftests/lib/names.sh
. "$(dirname "$0")/../lib/names.sh"

other=$(echo "$install"/python-*/usr)
libraries=$(echo "$other"/lib/*-linux-gnu)

# Nearly all of the time in chain() is spent in spin().
already_running() {
	started_before_the_module "$@" "$named" chain 600
	named_stacks '^py::' | nearly_all "$(python_chain spin)py::<module>:$named\$" . 1000
	perf_is_whole
	read_with report --stdio --children -g none --sort sym | grep -F "py::spin:$named" |
		awk '$1 + 0 >= 99' | grep -q .
}

through_c() {
	local loop=_PyEval_EvalFrameDefault

	marks_agree "$@" "$named" callback
	expect "$(named_stacks "^(py::|c_|$loop)" | sed "s|:$named||g; s/py:://g; s/callback.<locals>.//g")" \
		"~" ";mark;called_back;c_inner;c_outer;($loop;)?calls_c;c;b;a;callback;<module>\$"
}

asleep() {
	start_busy_after_start "$@" "$named" sleep 600
	record_busy -e sched:sched_switch
	named_stacks '^py::' | nearly_all "$(python_chain 'sleep.<locals>.nap')" . 20
}

start_busy_after_start() {
	warm_up=1 start_busy "$@"
	sleep 1
}

without_the_gil() {
	start_busy "$@" "$named" without_gil 600
	record_busy -e cpu-clock
	named_stacks '^(py::|c_spin)' |
		nearly_all "c_spin$(python_chain 'without_gil.<locals>.in_c')py::Thread.run:" c_spin 1000
}

with_trampolines() {
	start_busy python3 -X perf "$named" chain 600
	cp "/tmp/perf-$busy.map" before
	record_busy -e cpu-clock
	named_stacks '^py::' | nearly_all "^[0-9]+$(python_chain spin)py::<module>:$named\$" . 1000
	expect "$(count_tokens)" = 0
	cmp "/tmp/perf-$busy.map" before
}

too_deep() {
	local before

	before=$(counter python_too_deep)
	marks_agree python3 "$named" deep 100
	counter_is python_too_deep = "$before"
	record -e "$traced" -g -- python3 "$named" deep 130 >/dev/null
	counter_is python_too_deep = $((before + 1))
}

# A sample has all of its names or none, and those with none are counted.
too_many() {
	local before missed

	before=$(counter walks_unnamed)
	record -m 2048 -e "$traced" -g -- python3 "$named" churn 17000 >expected
	named_stacks '^py::' >found
	missed=$(grep -vc ';' found)
	expect "$(wc -l <found) $(grep -c ';' found)" "~" '^17000 163[78][0-9]$'
	expect "$(paste expected found | awk -F '\t' '$2 ~ /;/ && $1 != $2' | head -n 3)" = ""
	counter_is walks_unnamed = $((before + missed))
	perf_is_whole
}

not_in_backtrace() {
	LD_LIBRARY_PATH=$install/bin marks_agree python3 "$named" own_stack 2>own
	expect "$(wc -w <own)" -ge 10
	expect "$(grep -cE "$token" own)" = 0
}

in_sframectl() {
	local pid

	in_background "$@" "$named" blocked 600 >expected
	pid=$!
	eventually test -s expected
	eventually grep -q nanosleep "/proc/$pid/wchan"
	expect "$(sframectl stack --json "$pid" | jq -r '.threads[0] | select(.end == "root") |
		[.frames[].function | select(startswith("py::"))] | join(";")')" = \
		"$(cut -d ';' -f 3- expected)"
}

in_a_container() {
	record -e "$traced" -g -- unshare -mpf dash -c \
		"mount -t tmpfs none /tmp; exec python3 $named workers" >expected
	expect "$(named_stacks '^py::' | grep ';' | cut -d ';' -f 2-)" = "$(cut -d ';' -f 2- expected)"
	expect "$(wc -l <expected)" = 4
}

off_by_default() {
	forget_earlier_cases
	daemon_options=()
	running
	record -e "$traced" -g -- python3 "$named" deep 5 >expected
	expect "$(count_tokens)" = 0
	expect "$(count_whole)" = "1 1"
	test ! -e "/tmp/perf-$(cut -d ';' -f 1 expected).map"
	forget_earlier_cases
}

for_python() {
	local name=$1

	shift
	check "$name: already running" already_running "$@"
	check "$name: generators, coroutines, threads" marks_agree "$@" "$named" kinds
	check "$name: a callback from C" through_c "$@"
	check "$name: forked workers" marks_agree "$@" "$named" workers
	check "$name: functions that are made and freed" marks_agree "$@" "$named" churn 2000
	check "$name: asleep" asleep "$@"
	check "$name: without the GIL" without_the_gil "$@"
	check "$name: sframectl stack" in_sframectl "$@"
}

for_python 3.13 python3
for_python 3.11 "$other/bin/python3.11"
for_python libpython3.13 "$fixtures/python_host" "$libraries/libpython3.13.so.1"
for_python libpython3.11 env PYTHONHOME="$other" "$fixtures/python_host" \
	"$libraries/libpython3.11.so.1"
check "nothing is added to -X perf" with_trampolines
check "a root that is lost is counted" too_deep
check "more names than fit" too_many
check "sfu_backtrace() has no Python frames" not_in_backtrace
check "in a container" in_a_container
check "bpftrace" bpftrace_prints "$(python_chain spin)" python3 "$named" chain 600
check "off by default" off_by_default
finish_with_runtimes
