#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The converter beside libdw and readelf, on Debian's own files.
# shellcheck source=selftests/lib/native.sh
. "$(dirname "$0")/../lib/native.sh"

agrees_with_libdw() {
	local equal different missing

	read -r equal different missing < <(compare_libdw "$(stock "$1" "$2")")
	echo "$2: $equal addresses agree" | note
	expect "$different $missing" = "0 0"
	expect "$equal" -ge 1000
}

# mends ARCH NAME DIFFERENCES: all that sets its table apart from its CFI.
mends() {
	sframectl convert "$(stock "$1" "$2")" -o table
	expect "$(compare_libdw "$(stock "$1" "$2")" table)" "~" "^[0-9]+ $3 0\$"
}

# readelf_reads ARCH NAME OPTION...
readelf_reads() {
	local tool

	tool=$(triple "$1")
	sframectl convert --json "$(stock "$1" "$2")" -o table "${@:3}" >summary
	"$tool-as" -o empty.o /dev/null
	binutils v3 "$tool-objcopy" --add-section .sframe=table empty.o table.o
	binutils v3 "$tool-readelf" --sframe table.o >listing 2>errors
	expect "$(cat errors)" = ""
	expect "$(grep -c 'func idx' listing)" = "$(jq .functions summary)"
	expect "$(grep -cE '^ +[0-9a-f]{16} ' listing)" = "$(jq .rows summary)"
	# Where both print a CFA as sp+n or fp+n, it is the same at the same address.
	sframectl dump table | awk '$2 ~ /^[sf]p\+[0-9]+$/ { print substr($1, 3), $2 }' |
		sort >ours
	# readelf takes the rows of our extended functions for plain ones.
	sframectl dump --json table |
		jq -r '"none", (.functions[] | select(.type == "extended").start + ",")' >extended
	awk 'NR == FNR { extended[$1]; next }
	     /func idx/ { passed_over = $6 in extended }
	     /STARTPC\[m\]/ { passed_over = 1 }
	     !passed_over && $2 ~ /^[sf]p\+[0-9]+$/ { sub(/^0+/, "", $1); print $1, $2 }' \
		extended listing | sort >theirs
	expect "$(comm -13 ours theirs | head)" = ""
	expect "$(wc -l <theirs)" -ge $(($(wc -l <ours) * 9 / 10))
}

strict_is_pure() {
	local corrected different missing

	# Any table differs from OpenSSL's CFI where that is wrong.
	sframectl convert "$(stock x86_64 libcrypto)" -o table >/dev/null
	read -r _ corrected _ < <(compare_libdw "$(stock x86_64 libcrypto)" table)
	sframectl convert --json --strict "$(stock x86_64 libcrypto)" -o table >summary
	expect "$(jq .left_out summary)" -ge 30
	expect "$(sframectl dump table | grep -cE 'extended|rbx=')" = 0
	expect "$(sframectl dump table | grep ^extension)" "~" " 0\$"
	read -r _ different missing < <(compare_libdw "$(stock x86_64 libcrypto)" table)
	expect "$different" -le "$corrected"
	expect "$missing" -ge 1
	sframectl convert --strict "$(stock x86_64 libstdc++)" -o table >/dev/null
	expect "$(compare_libdw "$(stock x86_64 libstdc++)" table)" "~" "^[0-9]+ 0 0\$"
}

# Rules derived from the C library's instructions alone are compared with its CFI.
code_analysis() {
	local equal different missing

	"$(triple "$1")-objcopy" -R .eh_frame -R .eh_frame_hdr "$(stock "$1" "$2")" bare
	sframectl convert bare -o table >/dev/null
	read -r equal different missing < <(CFA_ONLY=1 compare_libdw "$(stock "$1" "$2")" table)
	echo "$2: $equal agree, $different differ, $missing have no rule" | note
	expect $((1000 * different)) -le $((5 * equal))
	expect $((3 * missing)) -le "$equal"
}

huge() {
	local file=/src/build/$1/install/programs/libhuge.so

	expect "$(sframectl convert --json "$file" -o table | jq .rows)" -ge 3000000
	expect "$(compare_libdw "$file" table)" "~" "^[0-9]{7} 0 0\$"
}

from_debug_frame() {
	local file

	for file in /src/build/"$1"/install/programs/debug/*.so; do
		expect "$(sframectl convert --json "$file" -o table |
			jq .functions_from.debug_frame)" -ge 3
	done
}

# The table of assembly with missing and wrong CFI, beside the CFI it should have.
as_right_cfi() {
	local file=/src/build/arm64/install/programs/assembly/$1

	sframectl convert "$file" -o table >/dev/null
	# The one difference is the fix-up of the first instruction of _start.
	expect "$(compare_libdw "$file-right" table)" "~" "^[0-9]{3} 1 0\$"
}

runtime_code_has_no_rules() {
	local file=/src/build/$1/install/programs/assembly/small start end address

	start=0x$(nm "$file" | awk '$3 == "runtime_code" { print $1 }')
	end=0x$(nm "$file" | awk '$3 == "runtime_code_end" { print $1 }')
	expect $((end - start)) -ge 256
	sframectl convert "$file" -o table >/dev/null
	sframectl dump --json table | jq -r '.functions[].start' >starts
	expect "$(wc -l <starts)" -ge 20
	while read -r address; do
		expect $((address >= start && address < end)) = 0
	done <starts
}

for arch in x86_64 arm64; do
	for name in libc ld.so libstdc++ libcrypto python3; do
		check "$arch $name agrees with libdw" agrees_with_libdw $arch $name
	done
	check "readelf reads $arch libc" readelf_reads $arch libc
	check "readelf reads $arch libcrypto" readelf_reads $arch libcrypto
	check "readelf reads $arch libcrypto, strict" readelf_reads $arch libcrypto --strict
	check "$arch code analysis" code_analysis $arch libc
	check "$arch .debug_frame" from_debug_frame $arch
	check "$arch code of a runtime gets no rules" runtime_code_has_no_rules $arch
	for name in libstdc++ libsqlite3; do
		check "$arch $name keeps the compiler's CFI" mends $arch $name 0
	done
done
for size in small medium; do
	check "arm64 assembly in a $size file gets the right rules" as_right_cfi $size
done
# Two of its multiplication loops, in assembly, push registers under an empty FDE.
check "x86_64 libc has only its assembly mended" mends x86_64 libc '([1-9]|1[0-9])'
check "arm64 ld.so has its resolver mended" mends arm64 ld.so '[1-9][0-9]'
check "--strict leaves out what V3 cannot state" strict_is_pure
check "3 million rows" huge x86_64
finish
