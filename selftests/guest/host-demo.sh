#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# "make demo HOST=1", in a whole Debian guest that has the source.
# shellcheck source=selftests/lib/checks.sh
. "$(dirname "$0")/../lib/checks.sh"

# whole_percent WITH_OR_WITHOUT
whole_percent() {
	grep -A 1 "^$1 the module:" output | sed -nE 's/^ +([0-9]+)\.[0-9]+% .*/\1/p'
}

demo() {
	local graphs=$install/checkout/build/demo

	PATH=/usr/sbin:/usr/bin ROUNDS=1 make -C "$install/checkout" demo HOST=1 2>&1 | tee output
	grep 'stacks are whole' output | note
	expect "$(whole_percent Without)" -le 10
	expect "$(whole_percent With)" -ge 99
	grep -q __libc_start_main "$graphs/flame-with.svg"
	grep -q '</svg>' "$graphs/flame-without.svg"
	test ! -d /sys/module/sframe_unwind
	expect "$(pgrep sframed)" = ""
}

check "the demo shows the gain, and leaves nothing running" demo
finish
