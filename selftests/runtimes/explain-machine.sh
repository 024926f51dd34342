#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# sframectl explain and stack, on a machine with servers and runtimes.
# shellcheck source=selftests/lib/runtimes.sh
. "$(dirname "$0")/../lib/runtimes.sh"
# shellcheck source=selftests/lib/explain.sh
. "$install/lib/explain.sh"
# shellcheck source=selftests/lib/nginx.sh
. "$install/lib/nginx.sh"

upx=$(echo "$install"/nginx-*/usr/bin/upx-ucl)
java=("$(jdk 21)/bin/java" -cp "$fixtures")

# of PROGRAM FILTER PATTERN
of() {
	reported ".programs[] | select(.program == \"$1\") | $2" "$3"
}

is_whole() {
	of "$1" '"\(.whole_percent >= 99) \(.samples >= 50)"' "^true true\$"
}

whole_machine() {
	"$upx" -qq -o packed "$fixtures/busy"
	start_nginx
	in_background requests socket 1000000000
	in_background "$fixtures/busy_go"
	in_background ./packed
	in_background "$fixtures/without_tables"
	start_busy "${java[@]}" org.example.Named chain 600000
	sframectl explain --all --duration 0.1 >/dev/null
	explain --all --duration 2
	jq -c '.programs[] | select(.samples >= 50)' report | note
	is_whole nginx
	is_whole busy_go
	is_whole java
	of busy_go .runtime "^Go\$"
	of java '"\(.runtime) \(.names)"' "^Java run 'sframed --names'"
	of nginx .names "nginx lacks symbols; install its debug file|libc.so.6 lacks|^null\$"
	of packed '"\(.lost > .samples / 2) \(.runtime): \(.fix)"' "^true packed by UPX: .*upx -d"
	of without_tables '"\(.fix) \(.rules)"' "without -fno-asynchronous-unwind-tables"
	reported '[.programs[] | select(.rules or .lost > .samples / 2) | select(.samples >= 50).program] |
		sort | join(" ")' "^packed without_tables\$"
	explain --duration 1.5 "$master"
	is_whole nginx
}

# The remedies are true if following them helps.
after_the_remedies() {
	"$upx" -qq -o unpacked "$fixtures/busy"
	"$upx" -qq -d unpacked
	for program in ./unpacked "$fixtures/busy"; do
		explain --duration 0.3 -- "$program"
		reported '.programs[0] | "\(.whole_percent >= 99) \(.rules)"' "^true null\$"
	done
}

in_a_runtime_frame() {
	in_background python3 "$fixtures/no_blob.py" "$(jdk 21)/lib/server/libjvm.so" >out
	patience=600 eventually test -s out
	explain --duration 0.3 $!
	reasons_are runtime_frame
	of python3 .fix "^nothing"
}

switched_off() {
	running runtimes=0
	start_busy "${java[@]}" Work loop 600000
	patience=600 eventually grep -qx hot "/proc/$busy"/task/*/comm
	explain --duration 0.3 "$busy"
	of java .fix "runtimes to 1\$"
}

# names_need PATTERN COMMAND...
names_need() {
	start_busy "${@:2}"
	explain --duration 0.5 "$busy"
	reported '.programs[0] | "\(.whole_percent >= 99) \(.runtime): \(.names)"' "^true $1"
}

# Its frames of generated code are those that perf has for the same sleep.
stack_is_perfs() {
	local tid end ours

	in_background "${java[@]}" org.example.Named blocked 600000 >out
	busy=$!
	patience=600 eventually grep -q ready out
	sleep 1
	record -e sched:sched_switch -g -p "$busy" -- sframectl stack --json "$busy" >report
	jq -r '.threads[] | select(any(.frames[]; .function == "JavaMain" or
		(.demangled | startswith("jni_CallStaticVoidMethod")))) |
		"\(.tid) \(.end) \([.frames[] | select(.file == "").address[2:]] | join(" "))"' report >found
	read -r tid end ours <found
	expect "$end" = root
	expect "$(wc -w <<<"$ours")" -ge 4
	expect "$(read_with script -F ip,dso --no-inline --tid "$tid" | awk -v RS= 'NR == 1' |
		awk '/perf-.*map/ { print $1 }' | xargs)" = "$ours"
}

check "the whole machine" whole_machine
check "the remedies help" after_the_remedies
check "runtime_frame" in_a_runtime_frame
check "Java, with runtimes=0" switched_off
check "Python needs --names" names_need "CPython: run 'sframed --names'" \
	python3 "$fixtures/loop.py" 600
check "LuaJIT needs a perf map" names_need "LuaJIT: .*(perf-PID.map|debug file)" \
	luajit "$fixtures/loop.lua" 600
check "stack: a JVM, as perf has it" stack_is_perfs
finish_with_runtimes
