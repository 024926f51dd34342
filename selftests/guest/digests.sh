#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Files with equal content share one conversion, and no others do.
# shellcheck source=selftests/lib/workers.sh
. "$(dirname "$0")/../lib/workers.sh"

by_content="found by its content"
megabyte=$((1 << 20))

# Ten users ask for ten copies in the same instant.
at_once() {
	local user before

	restart --jobs 11
	for user in {1000..1009}; do
		install -o "$user" "$programs/libtenth.so" "copy-$user.so"
	done
	warm_up greedy 1000 map "$programs/libplain.so"
	warm_up counter table_bytes
	before=$(counter table_bytes)
	signal_daemon STOP
	for user in {1000..1009}; do
		greedy "$user" map "copy-$user.so"
	done
	signal_daemon CONT
	sframectl sync
	expect "$(outcomes 'copy-.*' | sort | uniq -c | xargs)" = "1 converted 9 $by_content"
	expect $(($(counter table_bytes) - before)) -lt $((2 * $(table_of copy-1009.so bytes)))
	let_go
}

# served PROGRAM HOW OPTION...
served() {
	restart "${@:3}"
	stack_is "$whole_chain" "./$1"
	outcome_is "$1" "$2"
}

copy_is_hashed_once() {
	padded chain first 16
	padded chain second 16
	served first converted
	served second "$by_content"
	needs_io_accounting
	expect "$(bytes_read)" -gt $((16 * megabyte))
	served second "from the cache"
	expect "$(bytes_read)" -lt $((16 * megabyte))
}

# The two have one build-id, one size and the same times.
rewritten() {
	padded twin-a twin 1
	padded twin-wide wide 1
	served twin converted
	touch -r twin wide
	cp --preserve=timestamps wide twin
	served twin converted
}

changed_after_hashing() {
	padded twin-a bait 16
	padded twin-a victim 16
	restart --tables none
	hold_worker 1000 bait
	dd if="$programs/twin-wide" of=bait conv=notrunc
	signal_daemon CONT
	eventually outcome_is bait ".*converted"
	stack_is "$whole_chain" ./victim
	outcome_is victim "$by_content"
	let_go
}

no_longer_needed() {
	padded chain brief 16
	restart --tables none
	warm_up counter tables_pending
	warm_up sleep 0
	hold_worker 1000 brief
	let_go
	eventually counter_is tables_pending = 0
	signal_daemon CONT
	eventually outcome_is brief "no longer needed; converted"
	served brief "from the cache" --tables none
}

# rows_of FILE: how many the module has for it, once user 1000 has mapped it.
rows_of() {
	greedy 1000 map "$1"
	sframectl sync
	table_of "$1" rows
}

# The library has no unwind information but that in its debug file.
debug_file_is_private() {
	local name
	declare -A rows

	for name in first own later foreign; do
		install -D -o 1000 "$programs/debug/linked.so" "$name/linked.so"
	done
	install -o 1000 "$programs/debug/linked.so.debug" own
	install -o 1001 "$programs/debug/linked.so.debug" foreign
	let_clock_tick
	restart
	for name in "$@" later foreign; do
		rows[$name]=$(rows_of "$name/linked.so")
	done
	expect "${rows[own]}" -gt "${rows[later]}"
	expect "${rows[first]} ${rows[foreign]}" = "${rows[later]} ${rows[later]}"
	outcome_is own/linked.so converted
	outcome_is foreign/linked.so "$by_content"
	let_go
}

roots_debug_file_is_shared() {
	local id name without debug

	id=$(eu-readelf -n "$programs/debug/linked.so" | awk '/Build ID/ { print $3 }')
	debug=/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug
	for name in before after copy; do
		install -o 1000 "$programs/debug/linked.so" "$name.so"
	done
	rm -f "$debug"
	restart
	without=$(rows_of before.so)
	install -D -m 644 "$programs/debug/linked.so.debug" "$debug"
	expect "$(rows_of after.so)" -gt "$without"
	expect "$(rows_of copy.so)" -gt "$without"
	rm "$debug"
	outcome_is copy.so "$by_content"
	let_go
}

# barely_read MIB HOW OPTION...: such a program gets its table without being hashed.
barely_read() {
	local before

	needs_io_accounting
	padded twin-a large "$1"
	restart "${@:3}"
	wait_for_perfs_tables
	stack_is "$whole_chain" "$programs/chain"
	warm_up bytes_read
	before=$(bytes_read)
	stack_is "$whole_chain" ./large
	outcome_is large "$2"
	expect $(($(bytes_read) - before)) -lt $((8 * megabyte))
}

large_and_prepared() {
	mkdir -m 755 prepared
	sframectl convert "$programs/twin-a" -o prepared
	barely_read 64 prepared --tables prepared
}

too_large_to_copy() {
	barely_read 513 converted
	served large "from the cache"
}

# on_another_device MOUNT_OPTIONS HOW
on_another_device() {
	local one other

	truncate -s 4M disk.img
	busybox mke2fs -F disk.img
	one=$(busybox losetup -f)
	busybox losetup "$one" disk.img
	other=$(busybox losetup -f)
	busybox losetup "$other" disk.img
	mkdir disk
	mount -t ext4 -o "$1" "$one" disk
	cp "$programs/chain" disk
	# This filesystem's clock ticks once a second.
	sleep 1.1
	served disk/chain converted
	eventually umount disk
	mount -t ext4 -o "$1" "$other" disk
	served disk/chain "$2"
	eventually umount disk
	busybox losetup -d "$one"
	busybox losetup -d "$other"
}

check "copies that are requested at once cost one conversion and one table" at_once
check "a copy is hashed once, and never converted" copy_is_hashed_once
check "a file that is rewritten is converted again" rewritten
check "a file that changes after it was hashed spoils no other" changed_after_hashing
check "a table is cached although its process has gone" no_longer_needed
check "a user's debug file serves no other copy" debug_file_is_private own first
check "nor does another copy's table keep it from being used" debug_file_is_private first own
check "root's debug file serves every copy" roots_debug_file_is_shared
check "a large file with a prepared table is not hashed" large_and_prepared
check "a file that is too large to copy gets its table" too_large_to_copy
check "the cache knows a filesystem on another device" on_another_device suid "from the cache"
check "but does not believe the UUID of a nosuid one" on_another_device nosuid "$by_content"
finish_in_guest
