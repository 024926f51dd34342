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

# sample_all COMMAND...: the same for a program that does not name its threads.
sample_all() {
	record -e cpu-clock/call-graph=fp,freq=200/u -- "$@" >&2
	stacks >hot
}

# Shows both ends of a stack that is too long for a line of the log.
commonest() {
	sort | uniq -c | sort -rn | sed -En '1,5{s/^(.{100}).{5,}(.{190})$/\1 ... \2/; p}'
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

# steps OPTION... COMMAND...: leaves the report in the file "steps".
steps() {
	stepped "$@" | tee steps | grep -v 'in a stack switch' | note
}
