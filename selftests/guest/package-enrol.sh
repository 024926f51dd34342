#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The first boot with Secure Boot of the guest with systemd.
# shellcheck source=selftests/lib/package.sh
. "$(dirname "$0")/../lib/package.sh"

# The manual's own command, of which Ubuntu's is the second.
import=$(sed -n 's/^  \(mokutil --import .*\)/\1/p' "$files/packaging.rst" | head -n 1)

is_refused() {
	refuses "Key was rejected" modprobe sframe_unwind
	refuses "only signed modules; enrol the key with '$import'" sframectl doctor
}

asks_for_enrolment() {
	cat "$files"/password{,} | $import
	expect "$(mokutil --list-new)" "~" DKMS
}

check "Secure Boot and lockdown are on" is_locked_down
check "the module is refused, and doctor says why" is_refused
check "the manual's command asks to enrol the key" asks_for_enrolment
finish
