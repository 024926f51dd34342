#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Code that is not where it was: in an archive, in a copy, or in a linker's detour.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

mapped=$programs/mapped
one=$mapped/small/bfd.so
other=$mapped/other.so
rounds=200

before_each() {
	running always_on=1
}

pack() {
	python3 -S "$mapped/pack.py" "$@"
}

# archive KIND NAME COUNT FILE...: COUNT of the files are libraries.
archive() {
	pack "$1" "$2" "${@:4}"
	stepped "$mapped/from_archive" "$2" "$3"
}

# A table has room for 64 segments.
many_libraries() {
	local files=()

	while ((${#files[@]} < 70)); do
		files+=("$one" "$other")
	done
	archive zip many.zip 70 "${files[@]}"
}

appended() {
	cp "$mapped/from_archive" "with-$1"
	pack "$1" "with-$1" "$one" "$other"
	stepped "./with-$1" "with-$1" 2
}

sampled() {
	pack zip sampled.zip "$one"
	stack_is "callback [^ ]+ [^ ]+ call_entries main $start" \
		"$mapped/from_archive" sampled.zip 1
}

stack_command() {
	local names

	pack zip paused.zip "$one"
	"$mapped/from_archive" paused.zip 1 pause &
	trap 'kill $!' EXIT
	eventually grep -qE 'pause|poll' "/proc/$!/wchan"
	names=$(sframectl stack --json $! |
		jq -r '.threads[0].frames | map(.function | sub("^$"; "-")) | join(" ")')
	expect "$names" "~" " callback - - call_entries main $start\$"
}

# waits_in CASE: how often the module made the program wait.
waits_in() {
	local before

	"$mapped/remap" "$1" 1
	before=$(counter waits)
	"$mapped/remap" "$1" "$rounds"
	echo $(($(counter waits) - before))
}

memfd_is_cheap() {
	load always_on=1
	start_daemon --verbose
	"$mapped/remap" memfd "$rounds"
	sframectl sync
	expect "$(read_daemon_log | grep -c /remap)" -ge 1
	expect "$(read_daemon_log | grep -c memfd:jit)" = 0
}

jit_is_cheap() {
	expect "$(waits_in below_data)" -ge $((rounds / 10))
	expect "$(waits_in below_headers)" -lt $((rounds / 20))
}

check "a library in a zip" archive zip one.zip 1 "$one"
check "a library in a zip, under perf" sampled
check "a library in a zip, in sframectl stack" stack_command
check "libraries from each linker in a zip" \
	archive zip each.zip 5 "$other" "$mapped"/small/{bfd,gold,lld,mold}.so
check "libraries far apart in a zip" archive zip far.zip 2 "$one" 20 "$other"
check "70 libraries in a zip" many_libraries
check "libraries in a file of no known format" \
	archive plain plain.bin 2 "$one" 1 "$other"
check "a zip appended to the program" appended zip
check "libraries appended to the program" appended plain
check "a JIT's memfd is not sent to the daemon" memfd_is_cheap
for library in "$mapped"/small/*.so; do
	check "a copy of the first page of ${library##*/}" \
		stepped "$programs/files" anonymous_copy "$library"
done
check "a JIT's code below a library is not compared with it" jit_is_cheap
if [ "$(uname -m)" = aarch64 ]; then
	for linker in bfd lld; do
		check "an instruction that $linker moved to a detour" \
			stepped "$programs/files" as_it_is "$mapped/detour-$linker.so"
	done
fi
finish_in_guest
