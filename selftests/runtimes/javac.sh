#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A real Java program, from its start: javac, on a part of the JDK's source.
# shellcheck source=selftests/lib/runtimes.sh
. "$(dirname "$0")/../lib/runtimes.sh"

# compiles VERSION COLLECTOR
compiles() {
	local module=java.logging

	"$(jdk "$1")/bin/jar" -xf "$(jdk "$1")/lib/src.zip" $module
	rm $module/module-info.java
	find $module -name '*.java' >sources
	echo "$(xargs cat <sources | wc -l) lines" | note
	record -e cpu-clock -F 997 -g -- "$(jdk "$1")/bin/javac" "-J-XX:+Use$2" -nowarn \
		-d classes --patch-module $module=$module @sources
	test -s classes/java/util/logging/Logger.class
	perf_is_whole 1000
}

check "javac 21, with G1" compiles 21 G1GC
check "javac 25, with G1" compiles 25 G1GC
check "javac 21, with the parallel collector" compiles 21 ParallelGC
finish_with_runtimes
