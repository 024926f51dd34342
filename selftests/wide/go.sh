#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Go's stacks and its switches between them: in every sample, and at every
# instruction.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"
# shellcheck source=selftests/lib/hot.sh
. "$install/lib/hot.sh"

go=$programs/wide/go-plain
in_work='main.work main.main runtime.main runtime.goexit'
in_repeat="main.repeat $in_work"
# The wrapper that cgo writes may leave by a tail call.
into_c="(_cgo_[^ ]+ )?runtime.asmcgocall runtime.cgocall main._Cfunc_[^ ]+ $in_work"
into_go="main.calledBack _cgoexp_[^ ]+ runtime.cgocallbackg1 (runtime.cgocallbackg ){1,2}\
runtime.cgocallback crosscall2 calledBack c_call_back $into_c"
# The scheduler has no goroutine, and a new thread starts in the C library, whose
# functions for that have no names.
outermost='runtime.(goexit|mcall|morestack|mstart)|\[unknown\]'
# On arm64, main() overwrites its return address.
if [ "$(uname -m)" = x86_64 ]; then
	start_up="runtime.rt0_go $start"
else
	start_up='runtime.rt0_go main'
fi

cut_stacks() {
	status '.counters.walks - .ends.root - .counters.held_whole'
}

# Also checks that the module counts every stack, in any thread, as whole and exact.
sample_exactly() {
	local before

	before=$(cut_stacks)
	sample_hot "$@"
	expect "$(cut_stacks)" = "$before"
	no_stack_was_guessed
}

sample_go() {
	sample_exactly "$@"
	sed -i 's/\.abi0//g' hot
	each_hot_stack_is "(.* )?($outermost)"
}

# samples CASE INNERMOST WANTED [PROGRAM]
samples() {
	sample_go "${4:-$go}" "$1"
	hot_stacks_in "$2" "$3"
}

# A stack that ends with its goroutine has all of that goroutine's callers.
in_repeated() {
	samples "$1" "$2" "$3 $in_repeat"
	hot_stacks_in '.*main.[a-zA-Z]+ .*runtime.main' ".* ?$in_work"
}

# The thread lets go of a goroutine that is preempted while its stack grows.
in_growth() {
	samples grow '.* runtime.copystack' \
		".* runtime.morestack( [^ ]+)* (main.largeFrame main.growElsewhere.func1 \
runtime.goexit|$in_work)"
}

# No symbols are left to name frames with, so only the module's counts are checked.
stripped() {
	sample_exactly "$programs/wide/go-stripped" callback
	expect "$(wc -l <hot)" -ge 100
}

in_start_up() {
	traced=syscalls:sys_enter_sched_getaffinity stack_of "$go" plain >hot
	sed -i 's/\.abi0//g' hot
	hot_stacks_in '.* runtime.osinit' ".* runtime.osinit $start_up" 1
}

# probed FUNCTION CASE: writes to "hot" stacks from the function's first instruction.
probed() {
	local before

	perf probe -q -x "$go" --add "go:entry=$1"
	trap 'perf probe -q --del go:entry' EXIT
	before=$(cut_stacks)
	record -e go:entry/call-graph=fp/ -- "$go" "$2"
	expect "$(cut_stacks)" = "$before"
	stacks | sed 's/\.abi0//g' >hot
}

# By then the goroutine's saved state is no longer that of its call of mcall.
in_recovery() {
	probed gogo fault
	hot_stacks_in 'gogo runtime.recovery' 'gogo runtime.recovery runtime.mcall'
}

# No instruction is excused, not even in gogo.
go_steps() {
	steps "$go" "$1"
	expect "$(<steps)" "~" " switching 0 "
}

check "the runtime's start-up" in_start_up
check "the recovery from a panic" in_recovery
check "samples in Go" in_repeated plain main.addUp main.addUp
check "samples in C" samples c spin "spin c_spin $into_c"
check "samples in a call back from C" samples callback main.addUp \
	"main.addUp main.repeat $into_go"
check "samples in a PIE" samples callback main.addUp \
	"main.addUp main.repeat $into_go" "$programs/wide/go-pie"
check "samples without symbols or section headers" stripped
check "samples in C, after the goroutine's stack has moved" samples moved spin \
	"spin c_call_back $into_c"
check "samples on the system stack" in_repeated systemstack '(.* )?runtime.tracebackPCs' \
	"(.* )?runtime.tracebackPCs runtime.callers.func1 runtime.systemstack \
runtime.callers main.traceBack"
check "samples in the vDSO" in_repeated clock '.* time.Now main.readClock' \
	".* time.Now main.readClock"
check "samples while a stack grows" in_growth
check "samples in a signal handler" in_repeated signal '.* runtime.sigtramp .* main.signalSelf' \
	".* runtime.sigtramp [^ ]+ (.* )?main.signalSelf"
check "samples after a fault" in_repeated fault main.addUp \
	"main.addUp main.survive.func1 runtime.gopanic runtime.sigpanic main.fault main.survive"
check "samples in the scheduler" samples yield '.* runtime.schedule' \
	".* runtime.schedule .*runtime.(mcall|morestack|mstart( .*)?)"
for name in systemstack clock signal c callback; do
	check "steps in $name" go_steps $name
done
check "steps while the stack moves" go_steps moved
finish_in_guest
