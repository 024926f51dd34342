#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The decoder on what each generation of binutils really writes.
# shellcheck source=selftests/lib/native.sh
. "$(dirname "$0")/../lib/native.sh"

# decodes ARCH VARIANT VERSION FIELD_RELATIVE
decodes() {
	local tool name equal different missing
	local flags=(-O2 -fPIC -fomit-frame-pointer -D_GNU_SOURCE)

	[ "$2" != v2-pcrel ] || [ -d /cache/binutils/v2-pcrel ] ||
		skip "only conda-forge has binutils 2.45, and micromamba was not installed"
	tool=$(triple "$1")
	[ "$1" = x86_64 ] || flags+=(-mbranch-protection=pac-ret)
	for name in chain frames; do
		"$tool-gcc" "${flags[@]}" "-Dmain=$name" -S -o "$name.s" \
			"/src/selftests/programs/$name.c"
		binutils "$2" "$tool-as" --gsframe -o "$name.o" "$name.s"
	done
	binutils "$2" "$tool-ld" -shared --eh-frame-hdr -o library chain.o frames.o

	sframectl dump --json library >rows
	expect "$(jq -r '"\(.version) \(.field_relative)"' rows)" = "$3 $4"
	read -r equal different missing < <(compare_libdw library native)
	expect "$different" = 0
	expect "$equal" -ge 250
	# Before V3, a realigned frame is dropped.
	expect "$missing" -le $(($3 == 3 ? 0 : 20))
	[ "$1 $2" != "x86_64 v3" ] || expect "$(grep -c '"type":"flex"' rows)" -ge 1
}

for arch in x86_64 arm64; do
	check "$arch V1" decodes $arch v1 1 false
	check "$arch V2" decodes $arch v2 2 false
	check "$arch V2, field-relative" decodes $arch v2-pcrel 2 true
	check "$arch V3" decodes $arch v3 3 true
done
finish
