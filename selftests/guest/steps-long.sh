#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Real programs from their first instruction, against the module.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

before_each() {
	running always_on=1
}

from_start() {
	step_check -k -p 99.99 "$@" | grep -v 'in a stack switch' | note
}

check "the module and the daemon start" counter_is daemon = 1
check "C, to its exit" from_start "$programs/linked/bfd"
# AArch64's __wrap_main lies within the CFI of _start.
excuse=()
[ "$(uname -m)" = x86_64 ] || excuse=(-c)
check "static C" from_start "${excuse[@]}" "$programs/linked/bfd-static"
check "musl" from_start "$programs/linked/musl"
MARKS=1 check "C++" from_start -m "$programs/throw"
finish_in_guest
