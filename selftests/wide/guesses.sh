#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Code without rules: a guess skips no caller, and is counted apart.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"
# shellcheck source=selftests/lib/hot.sh
. "$install/lib/hot.sh"

program=$programs/wide/unknown_code
unknown='\[unknown\]'

# grows_by_samples FIELD COMMAND...: the field counts each stack that COMMAND chose.
grows_by_samples() {
	local before

	before=$(status "$1")
	"${@:2}"
	expect $(($(status "$1") - before)) -ge "$(wc -l <chosen)"
}

# samples CASE INNERMOST WANTED
samples() {
	sample_hot "$program" "$1" "$programs/mapped/small/bfd.so"
	hot_stacks_in "$2" "$3" 100
}

counted_apart() {
	grows_by_samples '.counters | .whole_guessed + .held_whole_guessed' \
		samples with_record spin "spin $unknown work main $start"
	status_is '.whole_guessed_percent > 0 and .whole_exact_percent < .whole_percent' true
	expect "$(sframectl status --prometheus)" "~" "whole_guessed_total [1-9]"
}

# stops_with REASON CASE: at the first frame that has no rule.
stops_with() {
	grows_by_samples ".ends.$1" samples "$2" spin "spin [^ ]+"
}

under_python_trampolines() {
	sample_hot python3 -S -X perf -c 'import ctypes, sys
def inner(): ctypes.CDLL(sys.argv[1]).c_spin()
def outer(): inner()
outer()' "$programs/wide/spin.so"
	each_hot_stack_is "(.* )?c_spin .* py::inner:[^ ]+ .* py::outer:[^ ]+ .* Py_BytesMain $start"
}

check "a whole stack with a guess is counted apart" counted_apart
if [ "$(uname -m)" = x86_64 ]; then
	reason=unknown_code
else
	# Here the C library keeps frame pointers, so x29 points at its record.
	reason=would_skip
	check "a leaf keeps its caller" samples leaf "$unknown" "$unknown work main $start"
fi
check "an old frame pointer is not followed" stops_with $reason without_record
check "a hot patch's stub" stops_with $reason patched
check "packed code" stops_with $reason packed
check "packed code in a memfd" stops_with $reason packed_memfd
check "samples under Python's trampolines for perf" under_python_trampolines
check "steps in such a trampoline" steps "$program" wrapper
finish_in_guest
