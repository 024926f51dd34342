#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# In the build root. Corpora grow in the cache, and findings go to build/fuzz.
#   run.sh TARGET SECONDS   fuzzes one target
#   run.sh coverage         the lines that the corpora reach
set -euo pipefail
out=/src/build/fuzz
corpora=/cache/corpus
wanted_percent=95

# By default, libFuzzer would cut the largest seeds short.
max_length() {
	echo "-max_len=$(stat -c %s "$1"/seed-* | sort -n | tail -n 1)"
}

fuzz() {
	local log=$out/$1.log

	mkdir -p "$corpora/$1" $out
	python3 /src/selftests/fuzz/seeds.py "$1" "$corpora/$1"
	TIMEFORMAT="$1: %0U s user, %0S s system"
	if ! time "/src/build/x86_64-fuzz/fuzz-$1" "$corpora/$1" -timeout=100 \
		"$(max_length "$corpora/$1")" "-max_total_time=$2" "-artifact_prefix=$out/$1-" 2>"$log"; then
		tail -n 40 "$log"
		return 1
	fi
	tail -n 2 "$log"
}

coverage() {
	local programs=/src/build/x86_64-coverage corpus objects=()

	export LLVM_PROFILE_FILE=/tmp/%m.profraw
	for corpus in "$corpora"/*; do
		"$programs/fuzz-${corpus##*/}" -runs=0 -max_len=8000000 "$corpus" 2>/dev/null
		objects+=(-object "$programs/fuzz-${corpus##*/}")
	done
	llvm-profdata merge -o $out/profile /tmp/*.profraw
	llvm-cov export -summary-only -instr-profile $out/profile "${objects[@]}" \
		-sources src/core tools/{elf,cfi,sframe,convert} >/tmp/summary
	jq -r '.data[0] | (.files[] | [.filename, .summary.lines]), ["all", .totals.lines] |
		"\(.[1].percent * 10 | floor / 10)%\tof \(.[1].count) lines\t\(.[0])"' /tmp/summary
	jq -e ".data[0].totals.lines.percent >= $wanted_percent" /tmp/summary >/dev/null
}

if [ "$1" = coverage ]; then coverage; else fuzz "$@"; fi
