#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# HotSpot under perf and bpftrace.
# shellcheck source=selftests/lib/runtimes.sh
. "$(dirname "$0")/../lib/runtimes.sh"

# Only so that the program's structure shows, and that perf can name its frames.
named=(-XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,Work::*'
	-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit)

is_hot() {
	grep -qx hot "/proc/$busy"/task/*/comm
}

# start_java VERSION
start_java() {
	start_busy "$(jdk "$1")/bin/java" -cp "$fixtures" Work loop 600000
}

in_a_loop() {
	whole_in_both "$(jdk "$1")/bin/java" -cp "$fixtures" Work loop 600000
}

# Prints the Work methods of each hot stack, and each interpreted frame as "I".
methods() {
	read_with script -F ip,sym --no-inline --comms hot | awk '
		NF == 0 { if (line) print substr(line, 2); line = ""; next }
		$2 == "Interpreter" { line = line " I" }
		match($0, / Work\.[a-zA-Z]+\(/) { line = line " " substr($0, RSTART + 6, RLENGTH - 7) }'
}

# has_structure VERSION WHAT CALLERS OPTION...: every stack in mix() has its callers.
has_structure() {
	local chain='(third|I) (second|I) (first|I) (rounds|I)'

	record -e cpu-clock -g -- "$(jdk "$1")/bin/java" "${named[@]}" "${@:4}" \
		-cp "$fixtures" Work "$2" 300
	read_with script -F ip,dso,dsoff --comms hot | is_mostly_whole perf 200
	methods | grep -w mix >chosen
	expect "$(wc -l <chosen)" -ge 100
	expect "$(grep -vE "\\bmix $chain $3\$" chosen | sort | uniq -c | head -n 5)" = ""
}

while_throwing() {
	record -e cpu-clock -g -- "$(jdk "$1")/bin/java" -cp "$fixtures" Work throwing 200
	read_with script -F ip,dso,dsoff --comms hot | is_mostly_whole perf 200
}

# Its methods are thrown away all the time, and others get their addresses.
with_a_small_code_cache() {
	record -e cpu-clock -g -- "$(jdk "$1")/bin/java" -XX:ReservedCodeCacheSize=4m \
		-Xlog:codecache=debug:file=log -cp "$fixtures" Work reloading 1500
	expect "$(grep -ci flushing log)" -ge 20
	perf_is_whole
}

before_the_module() {
	forget_earlier_cases
	start_java 21
	running
	record_busy -e cpu-clock
	perf_is_whole
	record_busy -e sched:sched_switch
	perf_is_whole 20
}

in_a_container() {
	mkdir upper work
	in_background unshare -mpf --kill-child dash -c "
		mount -t overlay none -o lowerdir=/usr/lib/jvm,upperdir=upper,workdir=work /usr/lib/jvm
		mount -t proc none /proc
		exec $(jdk 25)/bin/java -cp $fixtures Work loop 600000"
	eventually pgrep -x java
	busy=$(pgrep -x java)
	patience=600 eventually is_hot
	record_busy -e cpu-clock
	kill -KILL "$busy"
	perf_is_whole
}

switched_off() {
	local whole all

	running runtimes=0
	start_java 21
	patience=600 eventually is_hot
	record_busy -e cpu-clock
	read -r whole all < <(read_with script -F ip,dso,dsoff --comms hot | whole)
	expect "$all" -ge 200
	expect $((2 * whole)) -lt "$all"
}

is_refused() {
	local jvm

	jvm=$(jdk 21)/lib/server/libjvm.so
	LC_ALL=C sed 's/_segmap\x00/_segmop\x00/g' "$jvm" >libjvm.so
	record -e cpu-clock -g -- unshare -m dash -c "mount --bind libjvm.so $jvm &&
		exec $(jdk 21)/bin/java -Xint -version"
	expect "$(read_daemon_log)" "~" "libjvm.so: HotSpot 21 is not supported: it lacks _segmap"
}

outer='(run|I) I I I I'
check "a JVM that ran before the module was loaded" before_the_module
check "the parameter turns it off" switched_off
for version in 21 25; do
	check "Java $version: callers" has_structure $version loop "$outer"
	check "Java $version: callers, with frame pointers and ZGC" has_structure $version loop \
		"$outer" -XX:+PreserveFramePointer -XX:+UseZGC
	check "Java $version: a deoptimised caller" has_structure $version deoptimised \
		"(loadAndWork|I) victim $outer"
	check "Java $version: a virtual thread" has_structure $version virtual \
		"(descend|I)( descend| I| run)*" -Djdk.virtualThreadScheduler.parallelism=1
	check "Java $version: exceptions" while_throwing $version
	check "Java $version: code that is replaced" with_a_small_code_cache $version
done
check "in a container" in_a_container
check "an unknown layout is refused" is_refused
check "Java 21, in perf and bpftrace" in_a_loop 21
check "Java 25, in perf and bpftrace" in_a_loop 25
finish_with_runtimes
