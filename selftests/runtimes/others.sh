#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The other runtimes that generate code, under perf and bpftrace.
# shellcheck source=selftests/lib/runtimes.sh
. "$(dirname "$0")/../lib/runtimes.sh"

# The loop must really have run in generated code.
generated() {
	expect "$(frames ip,dso | grep -cE '/tmp/perf-|/memfd:|//anon')" -ge 200
}

loop() {
	whole_in_both "$@"
	generated
}

with_grep() {
	yes "one abbc two abcabc three four acfour" | head -n 20000 >text || true
	# shellcheck disable=SC2046 # the same file, many times
	loop grep -cP '(?i)(\w+)\b\s+((a|b+)+?c)*\1\d' $(yes text | head -n 2000)
}

with_erlang() {
	cp "$fixtures/loop.erl" .
	erlc loop.erl
	warm_up=100 loop erl "$@" -noshell -run loop main 600
}

# Each call of fibonacci() but the last has a frame.
with_erlang_frames() {
	with_erlang +JPperf true
	[ "$(uname -m)" = x86_64 ] || skip "arm64's Erlang keeps no frame pointers"
	expect "$(frames ip,dso | awk -v RS= 'gsub(/\/tmp\/perf-|\/memfd:|\/\/anon/, "") >= 8' |
		grep -c .)" -ge 1000
}

check "python3 -X perf" loop python3 -X perf "$fixtures/loop.py" 600
check "grep -P" with_grep
check "PHP's preg_match" loop php8.4 -n "$fixtures/loop.php" 600
check "LuaJIT" loop luajit "$fixtures/loop.lua" 600
check "PyPy" loop pypy3 "$fixtures/loop.py" 600
check "Erlang" with_erlang
check "Erlang, with its frames" with_erlang_frames
check "Node" loop node "$fixtures/loop.js" 600
finish_with_runtimes
