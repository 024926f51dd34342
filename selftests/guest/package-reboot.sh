#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The guest with systemd and Secure Boot, once the key is enrolled.
# shellcheck source=selftests/lib/package.sh
. "$(dirname "$0")/../lib/package.sh"

reloads() {
	systemctl stop sframed
	eventually modprobe -r sframe_unwind
	modprobe sframe_unwind
	eventually status_is .daemon true
}

# This guest is booted with an initramfs of its own.
install_kernel() {
	dpkg -i "$files"/second-kernel/linux-base_*.deb
	INITRD=No dpkg -iE "$files"/second-kernel/*.deb
}

check "Secure Boot and lockdown are on" is_locked_down
check "stacks are whole after a reboot" stacks_are_whole
check "the module can be unloaded, and loaded again" reloads
check "a second kernel installs" install_kernel
finish
