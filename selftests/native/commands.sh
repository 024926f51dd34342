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

before_each() {
	echo hello >text
	: >empty
	mkfifo fifo
	head -c 5000 "$programs/chain" >truncated
	head -c 40 "$programs/chain" >stub
	gcc -c -x c -o object.o /dev/null
	echo 'void f(void) {}' |
		clang --target=riscv64 -shared -nostdlib -fuse-ld=lld -x c -o foreign -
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
	refuses "either PID or --core" sframectl stack
	refuses "PID: expected a number" sframectl explain python3
	refuses "one of --json and --prometheus" sframectl status --json --prometheus
	refuses "expected FILE TABLE" sframectl load a
	refuses "expected a number" sframed --jobs 0
}

names_stay_text() {
	local name=$'a "b"\n\e[0m\xff\xc3\xa9'

	cp "$programs/chain" "$name"
	expect "$(sframectl convert --json "$name" -o table | jq -r .file)" = \
		'a "b"\x0a\x1b[0m\xffé'
	refuses '^sframectl: a "b"\\x0a\\x1b\[0m\\xffé: has no SFrame' sframectl dump "$name"
}

table_name() {
	readelf -n "$1" | sed -n 's/.*Build ID: \(.*\)/\1.sframe/p'
}

convert_a_tree() {
	mkdir -p tree/lib $'tree/a "b"\n'
	cp "$programs/chain" text object.o tree
	strip -o tree/stripped "$programs/chain"
	cp /src/build/arm64/install/programs/libplugin.so $'tree/a "b"\n/plugin'
	cp truncated $'tree/a "b"\n'
	ln -s /usr tree/lib/link
	sframectl convert --json --jobs 2 tree -o tables >report 2>progress
	expect "$(jq -c '[.converted, .duplicates, .skipped, .failed]' report)" = '[2,1,2,0]'
	expect "$(jq -r '.without_table[].file' report)" "~" 'a "b"\\x0a/truncated'
	expect "$(tail -n 1 progress)" = "2 of 2 files"
	sframectl convert "$programs/chain" -o table
	cmp table "tables/$(table_name tree/chain)"
	test -s "tables/$(table_name tree/*/plugin)"
	refuses "text: not a directory" sframectl convert tree -o text
	refuses "missing: No such file" sframectl convert tree missing -o tables
	refuses "holds no ELF file" sframectl convert tree/lib -o tables
}

disputed_build_id() {
	refuses "twin-b: other code claims its build-id" \
		sframectl convert "$programs"/{twin-a,twin-b,chain} -o disputed
	expect "$(ls disputed)" = "$(table_name "$programs/chain")"
}

stack_of_nothing() {
	refuses "text: not a core dump" sframectl stack --core text
	refuses "standard input: not a core dump" sframectl stack --core - < <(echo text)
	refuses "missing: No such file" sframectl stack --core missing
	refuses "there is no process 999999" sframectl stack 999999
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

check "inputs are made" test -s foreign
check "convert: a missing file" unconvertible missing "No such file"
check "convert: not ELF" unconvertible text "not an ELF file"
check "convert: an empty file" unconvertible empty "not an ELF file"
check "convert: 32-bit" unconvertible "$programs/chain32" "a 32-bit ELF file"
check "convert: foreign" unconvertible foreign "an ELF file for a foreign architecture"
check "convert: an object file" unconvertible object.o "an object file"
check "convert: truncated" unconvertible truncated "a truncated"
check "convert: half a header" unconvertible stub "a truncated"
check "convert: a debug file" unconvertible "$programs/debug/linked.so.debug" "the file holds no code"
check "convert: a tree" convert_a_tree
check "convert: two programs that claim one build-id" disputed_build_id
check "stack: what is no core, and no process" stack_of_nothing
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
