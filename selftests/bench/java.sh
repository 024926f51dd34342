#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What the module costs Java. Prints "figure NAME VALUE..." lines, in a guest that
# counts instructions.
# shellcheck source=selftests/lib/runtimes.sh
. "$(dirname "$0")/../lib/runtimes.sh"

set -e
sleep 10
java=("$(jdk 21)/bin/java" -cp "$fixtures" -Xbatch -XX:-UsePerfData)

# sample NAME DEPTH PERF_OPTION JAVA_OPTION: the cost, and the frames of the last.
sample() {
	local cost

	cost=$(record -m 2048 -e syscalls:sys_enter_sched_yield "$3" -- "${java[@]}" "$4" \
		-XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,Cost::*' Cost "$2")
	echo "figure $1 $cost $(frames ip | count_last)"
}

count_last() {
	awk -v RS= '{ count = NF } END { print count }'
}

# runs NAME
runs() {
	local times=() before

	for _ in 1 2 3; do
		before=${EPOCHREALTIME/./}
		"${java[@]}" Cost
		times+=($(((${EPOCHREALTIME/./} - before) * 1000)))
	done
	echo "figure run.$1 ${times[*]}"
}

"${java[@]}" Cost
runs stock
running
runs idle
set_parameter always_on 1
for how in compiled:-XX:TieredStopAtLevel=1 interpreted:-Xint; do
	sample "${how%%:*}.bare" 24 -q "${how#*:}"
	sample "${how%%:*}.short" 24 -g "${how#*:}"
	sample "${how%%:*}.long" 90 -g "${how#*:}"
done
# These map libraries that the runs above did not, and sframed converts them meanwhile.
runs converting
sleep 5
runs tracking
