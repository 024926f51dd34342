# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# For programs that name their threads "hot" while their samples count. Needs
# guest.sh.

before_each() {
	running always_on=1
}

# sample_hot COMMAND...: writes the stacks of those samples to the file "hot".
sample_hot() {
	guessed_before=$(counter walks_guessed)
	record -e cpu-clock/call-graph=fp,freq=1000/u -- "$@" >&2
	guessed_after=$(counter walks_guessed)
	read_with script -F ip,sym --no-inline --comms=hot | join_frames >hot
}

commonest() {
	sort | uniq -c | sort -rn | sed -n 1,5p
}

# hot_stacks_in INNERMOST WANTED [MINIMUM]: the stacks that begin with the first
# pattern all match the second, and are enough to mean something.
hot_stacks_in() {
	grep -E "^($1)( |\$)" hot >chosen || true
	echo "$(wc -l <chosen) of $(wc -l <hot) stacks begin with $1" | note
	expect "$(grep -vE "^($2)\$" chosen | commonest)" = ""
	expect "$(wc -l <chosen)" -ge "${3:-10}" || {
		commonest <hot
		return 1
	}
}

each_hot_stack_is() {
	hot_stacks_in '.*' "$1" 100
}

no_stack_was_guessed() {
	expect "$guessed_after" = "$guessed_before"
}

# A Go program can deadlock, if one of its threads is frozen while it holds a lock.
steps() {
	MARKS=1 timeout 200 step_check -k -m "$@" | grep -v 'in a stack switch' | note
}
