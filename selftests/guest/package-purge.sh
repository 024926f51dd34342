#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The last boot of the guest with systemd, on its second kernel.
# shellcheck source=selftests/lib/package.sh
. "$(dirname "$0")/../lib/package.sh"

nothing_is_left() {
	test -d /var/cache/sframe-unwind
	dpkg --purge sframe-unwind-{dkms,tools} libsframe-unwind{1,-dev}
	test ! -d /sys/module/sframe_unwind
	expect "$(pgrep sframed)" = ""
	expect "$(find / /dev -xdev -path /opt/sfu -prune -o \
		\( -name '*sframe[-_]unwind*' -o -name 'sframed*' -o -name 'sframectl*' \) -print)" = ""
	expect "$(grep -l sframe_unwind /lib/modules/*/modules.dep)" = ""
}

check "Secure Boot and lockdown are on" is_locked_down
check "stacks are whole on the second kernel" stacks_are_whole
check "purging leaves nothing behind" nothing_is_left
finish
