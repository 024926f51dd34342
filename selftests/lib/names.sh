# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# For tests of "sframed --names".

daemon_options=(--names)
# shellcheck source=selftests/lib/runtimes.sh
. "$(dirname "${BASH_SOURCE[0]}")/runtimes.sh"

named=$fixtures/named.py
token='\b70[0-9a-f]{14}\b'
export PYTHONUTF8=1

count_tokens() {
	frames ip | grep -cE "$token"
}

# Prints each sample's pid, and the user functions that match $1, with ";" between.
named_stacks() {
	read_with script -F pid,ip,sym --no-inline --max-stack 2000 "${@:2}" |
		pattern=$1 awk -v RS= -F '\n' '{
			line = $1 + 0
			for (i = 2; i <= NF; i++)
				if ($i !~ /^[ \t]*ffff............ / && sub(/^[ \t]*[0-9a-f]+ /, "", $i) &&
				    $i ~ ENVIRON["pattern"])
					line = line ";" $i
			print line
		}'
}

# nearly_all PATTERN SUBSET MINIMUM: of the lines that match SUBSET, 99% match PATTERN.
nearly_all() {
	local all right

	grep -E "$2" >subset
	all=$(wc -l <subset)
	right=$(grep -cE "$1" subset) || true
	echo "$right of $all" | note
	grep -vE "$1" subset | head -n 3 || true
	expect "$all" -ge "$3"
	expect $((100 * right)) -ge $((99 * all))
}

# python_chain INNERMOST: a pattern for the frames of named.py's chain().
python_chain() {
	echo ";py::$1:$named;py::c:$named;py::b:$named;py::a:$named;py::chain:$named;"
}

# marks_agree COMMAND...: perf's Python frames are those that the interpreter lists.
marks_agree() {
	record -m 1024 -e $traced -g -- "$@" >expected
	expect "$(wc -l <expected)" -ge 1
	named_stacks '^py::' | diff expected - | head -n 12 | cut -c 1-400
}

# started_before_the_module COMMAND...
started_before_the_module() {
	forget_earlier_cases
	start_busy "$@"
	running
	record_busy -e cpu-clock
}

# bpftrace_prints TEXT COMMAND...: among the stacks that it has counted.
bpftrace_prints() {
	start_busy "${@:2}"
	bpftrace -e "profile:hz:499 /pid == $busy/ { @[ustack] = count(); }
		interval:ms:500 { exit(); }" | sed 's/^ *//; s/+[0-9]*$//' | tr '\n' ';' >bpf
	grep -qF "$1" bpf || ! head -c 2000 bpf
}
