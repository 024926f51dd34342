#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Resident tables: the budget, pinning, and their names in reports.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

budget_holds() {
	load table_budget_mb=1 defer_ms=0
	start_daemon
	record -e cpu-clock -g -- python3 -c 'import ssl, sqlite3, decimal, ctypes, lzma, sys
ctypes.CDLL(sys.argv[1])' "$programs/libtenth.so"
	expect "$(counter tables_evicted)" -ge 1
	expect "$(counter table_bytes)" -le 1048576
	expect "$(sframectl tables --json | jq '[.tables[].bytes] | add')" -le 1048576
	# shellcheck disable=SC2016 # for the inner shell
	record -e cpu-clock -g -- bash -c 'echo 0 >$0; for ((i = 0; i < 50000; i++)); do :; done' \
		"$parameters/table_budget_mb"
	counter_is end_table_evicted -ge 10
	expect "$(counter table_bytes)" = 0
}

loaded_table() {
	load idle_grace_ms=0
	sframectl convert "$programs/chain-static" -o table
	refuses "magic" sframectl load "$programs/chain-static" /etc/passwd
	sframectl load "$programs/chain-static" table
	sleep 2
	stack_is "leaf middle outer main [^ ]+ [^ ]+ _start" "$programs/chain-static"
	sframectl load --remove "$programs/chain-static"
	eventually is_idle
	refuses "no table was loaded" sframectl load --remove "$programs/chain-static"
}

names_stay_text() {
	local name=$'a "b"\n\e[31m\xff'

	load always_on=1
	cp "$programs/damaged/zeros" "$name"
	"./$name"
	expect "$(sframectl tables)" "~" 'a "b"\\x0a\\x1b\[31m\\xff'
	expect "$(table_of '\xff' reason)" "~" magic
	expect "$(dmesg | grep -c $'\e')" = 0
}

check "the budget holds" budget_holds
check "sframectl load" loaded_table
check "file names stay text" names_stay_text
finish_in_guest
