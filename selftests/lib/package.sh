# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# For the guest with systemd, which has only what the packages install.

keep_kallsyms=1
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "${BASH_SOURCE[0]}")/guest.sh"

one_scenario=1
# shellcheck disable=SC2034 # for the tests
files=$install/files
rm "$install"/bin/{sframectl,sframed,libsframe-unwind.so.1}
export DEBIAN_FRONTEND=noninteractive

is_locked_down() {
	expect "$(mokutil --sb-state)" = "SecureBoot enabled"
	expect "$(</sys/kernel/security/lockdown)" "~" '\[integrity\]'
}

stacks_are_whole() {
	local whole all

	eventually systemctl is-active sframed
	record -g -e cpu-clock -F 199 -- xz -c /usr/bin/bash >/dev/null
	read -r whole all < <(count_whole)
	echo "$whole of $all whole, on $(uname -r)" | note
	expect "$all" -ge 50
	expect $((100 * whole)) -ge $((99 * all))
	sframectl doctor
	as_user 1000 example-jit
}
