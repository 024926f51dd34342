#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What was written against the first release, or stored by it, still works.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

old=$install/release
export DEBUGINFOD_URLS=

with_old_tools() {
	PATH=$old:$PATH "$@"
}

# The release as it was: its module, its daemon and its sframectl.
with_old_release() {
	unload
	insmod "$old/sframe_unwind.ko"
	with_old_tools start_daemon "${@:2}"
	with_old_tools "$1"
	unload
}

old_daemon() {
	load
	with_old_tools start_daemon -v --cache cache
	expect "$(readlink "/proc/$(daemon_pid)/exe")" = "$old/sframed"
	stack_is "$whole_chain" "$programs/chain"
	counter_is tables_refused = 0
}

old_sframectl() {
	running
	"$old/sframectl" doctor
	"$old/sframectl" sync
	expect "$("$old/sframectl" status --json | jq '.daemon and .ends.root > 0')" = true
	expect "$("$old/sframectl" tables)" "~" "resident +sframed .*/libc.so.6"
	"$programs/greedy" spin 0 &
	"$old/sframectl" explain --json --duration 0.3 $! >report
	kill $!
	expect "$(jq '.whole_percent == 100' report)" = true
}

# old_examples DIRECTORY: of the library that they run with.
old_examples() {
	running
	export LD_LIBRARY_PATH=$1
	expect "$(ldd "$old/example-jit")" "~" "=> $1/libsframe-unwind"
	expect "$(as_user 1000 "$old/example-jit" | sed -E 's/.*\((\w*)\+.*/\1/; s/^\[.*/jit/' |
		xargs)" = "print_stack jit main __libc_start_main _start"
	as_user 1000 "$old/example-profiler" >profile
	expect "$(grep -c '(main+' profile) $(grep -c '(_start+' profile)" = "20 20"
}

# pinned_by SFRAMECTL: the program has no table but the one that the release made.
pinned_by() {
	local program=$programs/chain-static

	load
	"$old/sframectl" convert "$program" -o table
	"$1" load "$program" table
	stack_is "leaf middle outer main [^ ]+ [^ ]+ _start" "$program"
	"$1" load --remove "$program"
}

# The C library and OpenSSL have the rules that need our extension of SFrame.
converted_tables() {
	local file

	for file in /usr/lib/*-linux-gnu/{ld-linux-*.so.?,libc.so.6}; do
		"$old/sframectl" convert "$file" -o table
		"$old/sframectl" dump table >before
		sframectl dump table | diff before -
		expect "$(wc -l <before)" -gt 500
	done
}

prepared_tables() {
	mkdir -m 755 prepared
	"$old/sframectl" convert "$programs/chain" /usr/lib/*-linux-gnu/libc.so.6 -o prepared
	load
	start_daemon -v --tables prepared --cache cache
	stack_is "$whole_chain" "$programs/chain"
	expect "$(read_daemon_log | grep -cE '/(chain|libc.so.6): prepared$')" = 2
}

run_chain() {
	stack_is "$whole_chain" "$programs/chain"
}

# Makes the entries look like the work of today's converter, which they could be.
set_revision() {
	python3 -IS - "$(<"$old/converter.new")" "$@" <<-'PYTHON'
		import struct, sys, zlib
		for path in sys.argv[2:]:
		    with open(path, "r+b") as file:
		        entry = bytearray(file.read())
		        struct.pack_into("<I", entry, 88, int(sys.argv[1]))
		        struct.pack_into("<I", entry, 12, zlib.crc32(entry[16:]))
		        file.seek(0)
		        file.write(entry)
	PYTHON
}

chain_is() {
	load
	start_daemon -v --cache cache
	run_chain
	expect "$(read_daemon_log | grep -cE "/(chain|libc.so.6): $1\$")" = 2
}

# A better converter replaces an entry; see CONVERTER_REVISION.
cache_entries() {
	with_old_release run_chain --cache cache
	cp -a cache as_written
	set_revision cache/*.entry
	chain_is "from the cache"
	! cmp "$old"/converter.{old,new} || return 0
	unload
	rm -r cache
	mv as_written cache
	chain_is converted
	expect "$(find cache -name "*-$(printf %x "$(stat -c %i "$programs/chain")")-*")" = ""
	chain_is "from the cache"
}

# fields COMMAND ARGUMENT...: the path and the type of each value in its JSON.
fields() {
	{ sframectl "$1" --json "${@:2}" || true; } | jq -r --arg command "$1" \
		'paths as $path | [$command, ($path[] | strings), (getpath($path) | type)] | join(" ")'
}

options() {
	"$@" --help | sed -nE "s/^ +((-., )?--[a-z-]+).*/option $* \1/p"
}

# Prints each name that a script may rely on, with enough going on that all show.
print_names() {
	local command

	(cd "$parameters" && grep . ./* && stat -c '%n %a' ./*) | sed 's/^/parameter /'
	"$programs/chain" spin 200 &
	fields explain --duration 0.3 $!
	fields stack $!
	kill $!
	stack_of "$programs/damaged/zeros" >/dev/null
	cp "$programs/chain" uncovered
	stop_daemon
	stack_of ./uncovered >/dev/null
	start_daemon
	for command in status tables doctor; do
		fields "$command"
	done
	fields convert "$programs/chain" -o table
	mkdir -p tree
	fields convert "$programs"/twin-{a,b} "$programs/chain" -o tree
	fields dump table
	fields check "$programs/native/wrong"
	fields check "$programs/native/partial"
	sframectl status --prometheus | sed -E '/^# HELP/d; s/ [0-9]+$//; s/file="[^"]*"/file/'
	for command in $(sframectl --help | sed -nE 's/^  ([a-z]+) .*/\1/p'); do
		options sframectl "$command"
	done
	options sframed
}

save_old_names() {
	print_names >names.old
}

# none_is_missing OLD NEW AT_LEAST
none_is_missing() {
	expect "$(comm -23 <(sort -u "$1") <(sort -u "$2"))" = ""
	expect "$(sort -u "$1" | wc -l)" -ge "$3"
}

names() {
	local kind

	with_old_release save_old_names
	load_exactly
	start_daemon
	print_names >names.new
	for kind in parameter status tables doctor explain stack convert dump check \
		'# TYPE' option; do
		grep -q "^$kind " names.old || expect "$kind" = "among the release's names"
	done
	echo "$(sort -u names.old | wc -l) names" | note
	none_is_missing names.old names.new 200
}

exported() {
	eu-nm -D --defined-only -P "$1/libsframe-unwind.so.1" | grep -o '^sfu_\w*'
}

library_functions() {
	exported "$old" >before
	exported "$install/bin" >after
	none_is_missing before after 5
}

check "the release's sframed" old_daemon
check "the release's sframectl" old_sframectl
check "the release's examples, with its library" old_examples "$old"
check "the release's examples, with today's library" old_examples "$install/bin"
check "a table that the release converted and pins" pinned_by "$old/sframectl"
check "a table that the release converted, pinned today" pinned_by sframectl
check "the release's tables read as they did" converted_tables
check "the release's prepared tables" prepared_tables
check "the release's cache entries" cache_entries
check "every parameter, JSON field, Prometheus name and option is still there" names
check "so is every library function" library_functions
check "and every ioctl number and constant" none_is_missing "$old"/macros.{old,new} 20
check "and every make target" none_is_missing "$old"/targets.{old,new} 20
finish_in_guest
