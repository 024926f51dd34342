#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# On a processor that checks where each indirect branch lands. One that lands
# anywhere else is an oops, which fails the run.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

is_enforced() {
	expect "$(dmesg | grep 'Indirect Branch Tracking')" "~" "Tracking enabled"
}

hooks_fire() {
	running
	sframectl doctor | note
}

with_perf() {
	running
	stack_is "$whole_chain" "$programs/chain" fork
}

switches_off() {
	running idle_grace_ms=0 always_on=1
	switch_off
	eventually hooks_are_off
}

check "the kernel enforces IBT" is_enforced
check "every hook fires, and samples are whole" hooks_fire
check "perf, after fork" with_perf
check "the hooks go off" switches_off
finish_in_guest
