#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Files, however they were linked, stripped, placed or mapped.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

before_each() {
	running always_on=1
}

# with_library CASE [LIBRARY]
with_library() {
	stepped "$programs/files" "$1" "${2:-$programs/libplain.so}" "$programs/libother.so"
}

other_code_loses_table() {
	local output

	output=$(with_library anonymous_other || true)
	expect "$output" "~" "whole [1-9][0-9]* wrong 0 short [1-9]"
}

by_build_id() {
	local id

	id=$(eu-readelf -n "$programs/debug/linked.so" | awk '/Build ID/ { print $3 }')
	cp "$programs/debug/linked.so" alone.so
	expect "$(with_library as_it_is ./alone.so || true)" "~" "short [1-9]"
	install -D -m 644 "$programs/debug/linked.so.debug" \
		"/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug"
	cp "$programs/debug/linked.so" found.so
	with_library as_it_is ./found.so
}

in_chroot() {
	mkdir jail
	cp "$programs/linked/bfd-static" jail/program
	stepped chroot jail /program
}

in_mount_namespace() {
	mkdir private
	stepped unshare -m sh -c "mount -t tmpfs none private &&
		cp $programs/linked/bfd private && exec private/bfd"
}

on_overlay() {
	mkdir lower upper scratch merged
	cp "$programs/libplain.so" lower
	mount -t overlay none -o lowerdir=lower,upperdir=upper,workdir=scratch merged
	with_library as_it_is merged/libplain.so
	cp "$programs/libother.so" merged/libplain.so
	with_library as_it_is merged/libplain.so
	# The module pins no mount.
	eventually umount merged
}

small_pages() {
	[ "$(getconf PAGESIZE)" = 4096 ] || skip "this kernel's pages are too large to run it"
	stepped "$1"
}

check "the module and the daemon start" counter_is daemon = 1
for program in "$programs"/linked/* "$programs"/native/*; do
	name=${program#"$programs"/}
	# musl's way to main() is by tail calls, so there is no entry point to find.
	if [[ $name == *musl* ]]; then
		check "$name" step_check -k "$program"
	elif [[ $name == *pages-4k ]]; then
		check "$name" small_pages "$program"
	else
		check "$name" stepped "$program"
	fi
done
for name in deleted memfd replaced rewritten same_address split mapped_twice \
	moved anonymous_copy; do
	check "a library: $name" with_library $name
done
check "other anonymous code loses the table" other_code_loses_table
for library in "$programs"/debug/*.so; do
	check ".debug_frame: ${library##*/}" with_library as_it_is "$library"
done
check ".debug_frame: by build-id" by_build_id
check "in a chroot" in_chroot
check "in a mount namespace" in_mount_namespace
check "on overlayfs, before and after a copy-up" on_overlay
finish_in_guest
