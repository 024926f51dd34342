#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The first boot of the guest with systemd, without Secure Boot.
# shellcheck source=selftests/lib/package.sh
. "$(dirname "$0")/../lib/package.sh"

loads() {
	refuses "run 'modprobe sframe_unwind'" sframectl doctor
	modprobe sframe_unwind
}

# As runtimes.rst says to do it.
names_python() {
	local override=/etc/systemd/system/sframed.service.d

	mkdir -p "$override"
	printf '[Service]\nExecStart=\nExecStart=/usr/sbin/sframed --names\n' >"$override"/names.conf
	systemctl daemon-reload
	systemctl restart sframed
	eventually status_is .names true
	# In an emulator, the first run may outlast its wait for the table.
	for _ in first second; do
		record -e "$traced" -g -- setpriv --reuid 1000 python3 -c \
			'import os; (lambda: os.getppid())()'
		sframectl sync
	done
	expect "$(stacks)" "~" ' py::<lambda>:<string> py::<module>:<string> '
	rm -r "$override"
	systemctl daemon-reload
	systemctl restart sframed
}

check "mokutil and openssl install" dpkg -i "$files"/enrolment/*.deb
check "the packages install" dpkg -i "$files"/debs/*.deb
check "modprobe" loads
check "stacks are whole" stacks_are_whole
check "the unit lets --names write perf maps" names_python
finish
