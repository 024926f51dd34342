#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Profiles stock programs without and with the module. Runs as root, in a guest
# or by way of host.sh, from a directory laid out as the guest's is.
set -euo pipefail
install=$(cd "$(dirname "$0")/.." && pwd)
PATH=$install/bin:$PATH
work=$(mktemp -d)
daemon=

clean_up() {
	if [ -n "$daemon" ]; then
		kill "$daemon" && wait "$daemon"
		until rmmod sframe_unwind 2>/dev/null || ((++tries > 50)); do
			sleep 0.1
		done
	fi
	rm -r "$work"
}
tries=0
trap clean_up EXIT

# The first sample in the evaluation loop of python3.
one_stack() {
	perf script -i "$work/perf.data" --comms python3 -F ip,sym,dso --no-inline 2>/dev/null |
		awk -v RS= -F '\n' '{
			count = 0; stack = ""
			for (i = 1; i <= NF; i++) {
				split($i, word, " ")
				if (word[1] ~ /^ffff............$/) continue
				if (!count++ && word[2] != "_PyEval_EvalFrameDefault") next
				sub(/.*\//, "(", word[3])
				stack = stack sprintf("    %-44s %s\n", word[2], word[3])
			}
			if (count && !found++) printf "%s", stack
		}'
}

# For flamegraph.pl. The kernel's frames are left out.
folded() {
	perf script -i "$work/perf.data" -F comm,ip,sym,dso --no-inline --max-stack 1024 2>/dev/null |
		awk -v RS= -F '\n' -v name="$1" '{
			stack = ""
			for (i = 2; i <= NF; i++) {
				split($i, word, " ")
				if (word[1] ~ /^ffff............$/) continue
				if (word[2] ~ /^py::/)
					sub(/:[^:]*$/, "", word[2])
				if (word[2] == "[unknown]" && sub(/.*\//, "[", word[3]))
					word[2] = substr(word[3], 1, length(word[3]) - 1) "]"
				stack = ";" word[2] stack
			}
			split($1, word, " ")
			if (stack) count[word[1] stack]++
		} END { for (stack in count) print "folded", name, stack, count[stack] }'
}

profile() {
	local whole all

	echo
	echo "${1^} the module: perf record -g on python3, sqlite3, xz, zstd, gzip, openssl and perl"
	perf record -q -N -e cpu-clock -F 499 -g -o "$work/perf.data" -- \
		"$install/lib/mix.sh" "${ROUNDS:-1}"
	read -r whole all < <(perf script -i "$work/perf.data" -F ip,dso,dsoff --no-inline \
		--max-stack 1024 2>/dev/null | whole)
	awk -v whole="$whole" -v all="$all" 'BEGIN {
		printf "  %.2f%% of the stacks are whole (%d of %d). One of python3:\n",
			100 * whole / all, whole, all }'
	one_stack
	folded "$1"
}

profile without
insmod "$install/sframe_unwind.ko"
sframed --cache "$work/cache" &
daemon=$!
sframectl sync
profile with

# Names need what deferral needs, which is Linux 5.16.
sframectl status | grep -E '^ *deferral:? +on$' >/dev/null || exit 0
kill "$daemon" && wait "$daemon"
sframed --cache "$work/cache" --names &
daemon=$!
sframectl sync
echo
echo "With sframed --names: a Python program"
perf record -q -N -e cpu-clock -F 499 -g -o "$work/perf.data" -- \
	python3 "$install/demo/orders.py" "${ROUNDS:-1}"
folded python
