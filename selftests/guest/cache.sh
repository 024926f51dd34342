#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# sframed's table cache, and prepared tables.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

# served PROGRAM HOW: by a daemon and a module that have not seen it.
served() {
	load always_on=1
	start_daemon -v --cache cache "${@:3}"
	stack_is "$whole_chain" "$1"
	expect "$(grep "/${1##*/}:" "$daemon_log")" "~" "$2\$"
}

entry_of() {
	echo cache/*-"$(printf %x "$(stat -c %i "$1")")"-*.entry
}

cache_is_checked() {
	served "$programs/twin-a" converted
	served "$programs/twin-a" "from the cache"
	printf damage | dd of="$(entry_of "$programs/twin-a")" bs=1 seek=300 conv=notrunc
	served "$programs/twin-a" converted
	stack_is "$whole_chain" "$programs/twin-b"
	expect "$(grep /twin-b: "$daemon_log")" "~" 'converted$'
}

cache_is_bounded() {
	served "$programs/chain" converted
	expect "$(du -sk cache | cut -f 1)" -gt 1100
	served "$programs/chain" . --cache-mb 1
	expect "$(du -sk cache | cut -f 1)" -le 1100
}

prepared_tables() {
	mkdir -m 755 prepared
	sframectl convert --strict "$programs/twin-a" -o prepared/0123456789abcdef.sframe
	load always_on=1
	start_daemon -v --tables prepared
	cp "$programs/twin-a" twin
	"$programs/twin-a"
	expect "$(sed -n 's/.*twin-a: //p' "$daemon_log" | tail -n 1)" = prepared
	stack_is "$whole_chain" "$programs/twin-a"
	sframectl convert "$programs/tiny/1" -o prepared/0123456789abcdef.sframe
	stack_is "$whole_chain" ./twin
	expect "$(cat "$daemon_log")" "~" "0123456789abcdef.sframe: a function lies outside"
	sframectl convert "$programs/twin-b" -o prepared/0123456789abcdef.sframe
	chmod 666 prepared/*
	cp "$programs/twin-a" twin-again
	stack_is "$whole_chain" ./twin-again
	expect "$(cat "$daemon_log")" "~" "others than root can write"
}

check "the cache survives damage and a false build-id" cache_is_checked
check "the cache is bounded" cache_is_bounded
check "prepared tables" prepared_tables
finish_in_guest
