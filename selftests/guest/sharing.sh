#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Files of equal content have one table, which gives way when memory is short.
# shellcheck source=selftests/lib/profilers.sh
. "$(dirname "$0")/../lib/profilers.sh"

through_library="leaf middle plugin_entry main $start"

# Only the profiler's own programs are watched, so no other file comes or goes.
before_each() {
	end_background
	load
	start_daemon --verbose
	start_perf . 0 -e "$traced" --filter 'comm == "chain"' -g
	fresh "$programs/libtenth.so" original.so
	hold "$programs/libplain.so"
	call_through "$programs/libplain.so"
	sframectl sync
}

# hold FILE: keeps it mapped.
hold() {
	: >said
	inside . "$programs/greedy map $1 >said & echo \$! >>greedy.pids"
	tail -n 1 greedy.pids >>"$scratch/background"
	eventually grep -q ready said
}

call_through() {
	inside . "$programs/chain" dlopen "$1"
}

# stacks_are_whole NUMBER: of the calls since before_each.
stacks_are_whole() {
	stop_perf .
	expect "$(stacks | tail -n +2 | sort | uniq -c | xargs)" "~" "^$1 $through_library\$"
}

conversions_of() {
	read_daemon_log | grep -c "/$1: converted" || true
}

# Leaves the size of its table in $one.
load_original() {
	mark
	"$@"
	moved tables_converted = 1
	one=$(since_mark table_bytes)
	expect "$one" -gt 500000
}

ten_copies() {
	local name

	load_original hold original.so
	for name in copy-{1..9}.so; do
		cp original.so "$name"
		hold "$name"
		call_through "./$name"
	done
	moved tables_converted = 1
	moved tables_shared -ge 9
	moved table_bytes = "$one"
	expect "$(conversions_of original.so) $(conversions_of 'copy-.\.so')" = "1 0"
	stacks_are_whole 9
}

# The table must belong to no one file.
first_copy_goes() {
	cp original.so copy.so
	load_original hold original.so
	hold copy.so
	kill "$(sed -n 2p greedy.pids)"
	cp "$programs/libplain.so" original.so
	call_through ./copy.so
	echo 2 >/proc/sys/vm/drop_caches
	call_through ./copy.so
	stacks_are_whole 2
}

mount_disk() {
	losetup "/dev/loop$1" disk.img
	mount -t ext4 "/dev/loop$1" disk
}

unmount_disk() {
	eventually umount disk
	losetup -d "/dev/loop$1"
}

# The device's number changes too, as it may after a reboot.
remounted() {
	mkdir disk
	truncate -s 16M disk.img
	busybox mke2fs -F disk.img >/dev/null
	mount_disk 1
	cp original.so disk
	load_original call_through disk/original.so
	unmount_disk 1
	mount_disk 2
	call_through disk/original.so
	moved table_bytes -le "$one"
	expect "$(conversions_of original.so)" = 1
	stacks_are_whole 2
	unmount_disk 2
}

inodes_dropped() {
	local round

	load_original call_through ./original.so
	for round in 1 2 3; do
		sync
		echo 3 >/proc/sys/vm/drop_caches
		# So that the inode does not come back at its old address.
		touch other-"$round"-{1..50}
		call_through ./original.so
		moved table_bytes -le "$one"
	done
	expect "$(conversions_of original.so)" = 1
	stacks_are_whole 4
}

# The shrinker spares a table that was used in the last five seconds.
shrinker() {
	load_original hold original.so
	sleep 7
	moved table_bytes = "$one"
	echo 2 >/proc/sys/vm/drop_caches
	moved tables_shrunk -ge 1
	moved table_bytes -le 0
	call_through ./original.so
	stacks_are_whole 1
}

check "ten equal files have one table" ten_copies
check "a table outlasts the file that it was made from" first_copy_goes
check "a remounted file has the same table" remounted
check "dropping the inode cache makes no second table" inodes_dropped
check "the shrinker frees a table, and it comes back" shrinker
end_background
finish_in_guest
