# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Unprivileged users who map too much, or files that never answer.

# shellcheck source=selftests/lib/guest.sh
. "$(dirname "${BASH_SOURCE[0]}")/guest.sh"

# greedy UID[:FILE_OWNER] ARGUMENT...: leaves it running, until let_go.
greedy() {
	: >said
	setpriv --ruid "${1%:*}" --euid "${1#*:}" "$programs/greedy" "${@:2}" >said &
	echo $! >>greedy.pids
	until grep -q ready said; do
		kill -0 $!
		sleep 0.1
	done
}

let_go() {
	xargs kill <greedy.pids
	rm greedy.pids
}

mount_silent() {
	mkdir -p silent
	"$programs/silent" silent "$programs/${1:-libtenth.so}" &
	echo $! >silent.pid
	eventually test -e silent/0
}

unmount_silent() {
	kill "$(cat silent.pid)"
	let_go
	eventually umount silent
}

# too_many_pending LIMIT PARAMETER...
too_many_pending() {
	load start_wait_ms=0 "${@:2}"
	mount_silent
	# shellcheck disable=SC2046 # a word for each file
	greedy 1000 map $(seq -f silent/%g 0 2 $((2 * $1 + 16)))
	set_parameter always_on 1
	eventually counter_is requests_over_limit -gt 0
	dmesg | grep "user 1000 has too many tables pending"
	expect "$(counter tables_pending)" -le $(($1 + 100))
	cp "$programs/libplugin-sframe.so" patient.so
	greedy 1001 map patient.so
	# It waits no longer than others_wait_ms.
	patience=5 eventually table_is_resident patient.so
	unmount_silent
}

# over_limit WHAT LIMIT MESSAGE PARAMETER...: the files are root's, as the next
# program's are.
over_limit() {
	load "${@:4}"
	dmesg -C
	sysctl -q vm.max_map_count=200000
	greedy 1000:0 "$1" $(($2 + 500))
	set_parameter always_on 1
	eventually counter_is "$1_over_limit" -gt 0
	stack_is "leaf middle outer main .*" "$programs/chain-sframe"
	dmesg | grep "$3"
	expect "$(counter files)" -lt $(($(<$parameters/debug_max_files) + 232))
	let_go
}

# Such a child's address space is left with entries that are not its own.
failed_forks() {
	load always_on=1
	as_user 1000 "$programs/failed_fork" "$1"
	set_parameter idle_grace_ms 0
	switch_off
}
