#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The first boot of the guest with systemd, without Secure Boot.
# shellcheck source=selftests/lib/package.sh
. "$(dirname "$0")/../lib/package.sh"

loads() {
	refuses "run 'modprobe sframe_unwind'" sframectl doctor
	modprobe sframe_unwind
}

check "mokutil and openssl install" dpkg -i "$files"/enrolment/*.deb
check "the packages install" dpkg -i "$files"/debs/*.deb
check "modprobe" loads
check "stacks are whole" stacks_are_whole
finish
