# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# KTAP for tests written in shell, on top of the kernel's helpers.

install=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck disable=SC2034 # for the tests
programs=$install/programs
PATH=$install/bin:$PATH
# shellcheck disable=SC1091 # from Debian's kernel source
. "$install/kselftest/ktap_helpers.sh"

# The runner's stdbuf would end up in every program under test.
unset LD_PRELOAD
work=$(mktemp -d)
chmod 755 "$work"
cd "$work" || exit
ktap_print_header

# check NAME COMMAND...: the first command to fail in COMMAND fails the test.
check() {
	local name=$1 status began=$SECONDS

	shift
	[[ $name =~ ${SFU_CHECKS:-.} ]] || return 0
	(
		set -eo pipefail
		shopt -s inherit_errexit
		"$@"
	) >"$work/log" 2>&1 </dev/null
	status=$?
	if [ $status = 0 ]; then
		sed -n 's/^note: /# /p' "$work/log"
		((SECONDS - began < 10)) || echo "# took $((SECONDS - began)) s"
		ktap_test_pass "$name"
	elif [ $status = "$KSFT_SKIP" ] && grep -q '^skip: ' "$work/log"; then
		ktap_test_skip "$name: $(sed -n 's/^skip: //p' "$work/log")"
	else
		tail -n 40 "$work/log" | cut -c 1-300 | sed 's/^/# /'
		ktap_test_fail "$name"
	fi
}

skip() {
	echo "skip: $*"
	exit "$KSFT_SKIP"
}

note() {
	sed 's/^/note: /'
}

finish() {
	cd / && rm -rf "$work"
	ktap_set_plan $((KTAP_TESTNO - 1))
	ktap_print_totals
	exit $((KTAP_CNT_FAIL > 0))
}

# expect ACTUAL OPERATOR WANTED: as for test(1), or ~ for a regular expression.
expect() {
	if [ "$2" = "~" ]; then
		[[ $1 =~ $3 ]] && return
	else
		test "$1" "$2" "$3" && return
	fi
	printf 'expected: %s %s\n     got: %s\n' "$2" "$3" "$1"
	return 1
}

# refuses PATTERN COMMAND...: it fails, and says so on standard error.
refuses() {
	local pattern=$1

	shift
	if "$@" 2>"$work/errors" >/dev/null; then
		echo "expected to fail: $*"
		return 1
	fi
	expect "$(cat "$work/errors")" "~" "$pattern"
}

# eventually COMMAND...: within $patience seconds, or a minute.
eventually() {
	local deadline=$((SECONDS + ${patience:-60}))

	until "$@" >/dev/null 2>&1; do
		((SECONDS < deadline)) || break
		sleep 0.1
	done
	((SECONDS < deadline)) || "$@" || {
		echo "gave up waiting for: $*" >&2
		return 1
	}
}
