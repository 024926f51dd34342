#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# sframectl as a user meets it, without the module.
# shellcheck source=selftests/lib/native.sh
. "$(dirname "$0")/../lib/native.sh"

# unconvertible FILE MESSAGE
unconvertible() {
	mkdir -p out
	echo old >out/kept
	refuses "^sframectl: $1: $2" sframectl convert "$1" -o out/new
	refuses "$2" sframectl convert "$1" -o out/kept
	expect "$(echo out/*) $(cat out/kept)" = "out/kept old"
}

make_inputs() {
	echo hello >text
	: >empty
	mkfifo fifo
	head -c 5000 "$programs/chain" >truncated
	head -c 40 "$programs/chain" >stub
	gcc -c -x c -o object.o /dev/null
	echo 'void f(void) {}' |
		clang --target=riscv64 -shared -nostdlib -fuse-ld=lld -x c -o foreign -
	test -s foreign
}

bad_output() {
	cp "$programs/chain" own
	refuses "nowhere/table: No such file" sframectl convert own -o nowhere/table
	refuses "/dev/full: No space" sframectl convert own -o /dev/full
	refuses "is the file to be converted" sframectl convert own -o ./own
	cmp own "$programs/chain"
	(
		trap '' XFSZ
		ulimit -f 1
		refuses "partial: File too large" sframectl convert "$(stock x86_64 libc)" -o partial
	)
	expect "$(echo partial*)" = "partial*"
}

to_a_pipe() {
	sframectl convert "$programs/chain" -o table
	sframectl convert "$programs/chain" -o /dev/stdout | cmp - table
}

wrong_usage() {
	refuses "Usage" sframectl
	refuses "stat: no such command" sframectl stat
	refuses "expected FILE" sframectl convert
	refuses "-o OUT" sframectl convert "$programs/chain"
	refuses "too many" sframectl dump a b
	refuses "time-out" sframectl sync --timeout soon
	refuses "expected a number" sframed --jobs 0
}

names_stay_text() {
	local name=$'a "b"\n\e[0m\xff\xc3\xa9'

	cp "$programs/chain" "$name"
	expect "$(sframectl convert --json "$name" -o table | jq -r .file)" = \
		'a "b"\x0a\x1b[0m\xffé'
	refuses '^sframectl: a "b"\\x0a\\x1b\[0m\\xffé: has no SFrame' sframectl dump "$name"
}

dump_of_known_code() {
	sframectl convert "$programs/tiny/3" -o table
	expect "$(sframectl dump --json table |
		jq -c '[.functions[].rows | map(.cfa // .notes)]')" = \
		'[["outermost"],["sp+8","sp+64","sp+8"],["sp+8"]]'
	head -c -1 table >short
	refuses "short: the table is truncated" sframectl dump short
	refuses "magic" sframectl dump "$programs/damaged/zeros"
}

# checked FILE STATUS FILTER EXPECTED
checked() {
	local status=0

	sframectl check --json "$1" >report || status=$?
	expect "$status $(jq -c "$3" report)" = "$2 $4"
}

check_a_sound_library() {
	gcc -O2 -Wa,--gsframe -shared -fPIC -nostartfiles -DSELF_CONTAINED -o sound.so \
		/src/selftests/programs/plugin.c
	checked sound.so 0 '[.sframe, .disagreements, .uncovered]' '["valid",[],[]]'
}

functions() {
	echo "[.$1[].function] | unique | map(select(IN(\"main\", \"compare\", \"plugin_entry\")))"
}

check "inputs are made" make_inputs
check "convert: a missing file" unconvertible missing "No such file"
check "convert: not ELF" unconvertible text "not an ELF file"
check "convert: an empty file" unconvertible empty "not an ELF file"
check "convert: 32-bit" unconvertible "$programs/chain32" "a 32-bit ELF file"
check "convert: foreign" unconvertible foreign "an ELF file for a foreign architecture"
check "convert: an object file" unconvertible object.o "an object file"
check "convert: truncated" unconvertible truncated "a truncated"
check "convert: half a header" unconvertible stub "a truncated"
check "convert: a debug file" unconvertible "$programs/debug/linked.so.debug" "the file holds no code"
check "convert: a directory" unconvertible /usr "a directory"
check "convert: a FIFO" unconvertible fifo "not a regular file"
check "convert: output that cannot be written" bad_output
check "convert: to a pipe" to_a_pipe
check "wrong usage" wrong_usage
check "names stay text" names_stay_text
check "dump" dump_of_known_code
check "check: a sound library" check_a_sound_library
check "check: no SFrame" checked "$programs/chain" 0 .sframe '"none"'
check "check: wrong rows" checked "$programs/native/wrong" 1 \
	"$(functions disagreements)" '["compare","main"]'
check "check: ld's wrong .plt.got" checked "$programs/small-sframe" 1 \
	'[.disagreements[] | .sframe[:9] + " " + .eh_frame[:8]]' '["cfa=sp+16 cfa=sp+8"]'
check "check: partial" checked "$programs/native/partial" 1 \
	"$(functions uncovered)" '["compare","main"]'
check "check: oversized" checked "$programs/native/oversized" 1 \
	'.segment_bytes > .sframe_bytes' true
check "check: concatenated" checked "$programs/native/concatenated" 1 \
	'.sframe | test("concatenate")' true
check "check: invalid" checked "$programs/damaged/unsorted" 1 .sframe '"functions are not sorted"'
finish
