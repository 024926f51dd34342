#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A real Java program, from its start: javac, on a part of the JDK's source.
# shellcheck source=selftests/lib/runtimes.sh
. "$(dirname "$0")/../lib/runtimes.sh"

# compiles VERSION COLLECTOR
compiles() {
	local source=$install/java-source/$1/java.naming

	find "$source" -name '*.java' ! -name module-info.java >sources
	echo "$(xargs cat <sources | wc -l) lines" | note
	record -e cpu-clock -F 997 -g -- "$(jdk "$1")/bin/javac" "-J-XX:+Use$2" -nowarn \
		-d classes --patch-module "java.naming=$source" @sources
	test -s classes/javax/naming/Context.class
	perf_is_whole 1000
}

check "javac 25, with G1" compiles 25 G1GC
check "javac 21, with the parallel collector" compiles 21 ParallelGC
finish_with_runtimes
