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
	sample_hot "$program" "$1"
	hot_stacks_in "$2" "$3" 100
}

counted_apart() {
	grows_by_samples '.counters | .whole_guessed + .held_whole_guessed' \
		samples with_record spin "spin $unknown work main $start"
	status_is '.whole_guessed_percent > 0 and .whole_exact_percent < .whole_percent' true
	expect "$(sframectl status --prometheus)" "~" "whole_guessed_total [1-9]"
}

check "a whole stack with a guess is counted apart" counted_apart
if [ "$(uname -m)" = aarch64 ]; then
	# Here the C library keeps frame pointers, so x29 points at its record.
	check "an old frame pointer is not followed" grows_by_samples .ends.would_skip \
		samples without_record spin "spin $unknown"
	check "a leaf keeps its caller" samples leaf "$unknown" "$unknown work main $start"
else
	check "an old frame pointer is not followed" samples without_record spin \
		"spin $unknown"
fi
finish_in_guest
