#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# sframed's table cache, and prepared tables.
# shellcheck source=selftests/lib/workers.sh
. "$(dirname "$0")/../lib/workers.sh"

# served PROGRAM HOW: by a daemon and a module that have not seen it.
served() {
	restart "${@:3}"
	stack_is "$whole_chain" "$1"
	outcome_is "${1##*/}" "$2"
}

# The first place is in the entry's header, and the second in its table.
cache_is_checked() {
	local at

	served "$programs/twin-a" converted
	for at in 50 300; do
		served "$programs/twin-a" "from the cache"
		printf damage | dd of="$(link_of "$programs/twin-a")" bs=1 seek="$at" conv=notrunc
		served "$programs/twin-a" converted
	done
	stack_is "$whole_chain" "$programs/twin-b"
	outcome_is twin-b converted
}

cache_is_bounded() {
	served "$programs/chain" converted
	expect "$(du -sk cache | cut -f 1)" -gt 1100
	served "$programs/chain" ".*" --cache-mb 1
	expect "$(du -sk cache | cut -f 1)" -le 1100
}

cache_is_deleted() {
	served "$programs/chain" converted
	sframectl sync
	eventually rm -r cache
	stack_is "$whole_chain" "$programs/twin-a"
	eventually link_of "$programs/twin-a"
	expect "$(stat -c %a cache)" = 700
	served "$programs/twin-a" "from the cache"
}

prepared_tables() {
	mkdir -m 755 prepared
	sframectl convert --strict "$programs/twin-a" -o prepared/0123456789abcdef.sframe
	load always_on=1
	start_daemon -v --tables prepared
	cp "$programs/twin-a" twin
	stack_is "$whole_chain" "$programs/twin-a"
	outcome_is twin-a prepared
	sframectl convert "$programs/tiny/1" -o prepared/0123456789abcdef.sframe
	stack_is "$whole_chain" ./twin
	expect "$(read_daemon_log)" "~" "0123456789abcdef.sframe: a function lies outside"
	sframectl convert "$programs/twin-b" -o prepared/0123456789abcdef.sframe
	chmod 666 prepared/*
	cp "$programs/twin-a" twin-again
	stack_is "$whole_chain" ./twin-again
	expect "$(read_daemon_log)" "~" "others than root can write"
}

check "the cache survives damage and a false build-id" cache_is_checked
check "the cache is bounded" cache_is_bounded
check "the cache may be deleted" cache_is_deleted
check "prepared tables" prepared_tables
finish_in_guest
