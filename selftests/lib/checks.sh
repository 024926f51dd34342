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
# For the whole script. Each case gets an empty directory of its own, $work.
scratch=$(mktemp -d)
chmod 755 "$scratch"
work=$scratch
cd "$work" || exit
ktap_print_header

# A script redefines this to set up what each of its cases needs. No case may
# depend on an earlier one, so that SFU_CHECKS can select any of them.
before_each() {
	:
}

# Undoes whatever cases may share to save time.
forget_earlier_cases() {
	:
}

# Not for a script that sets one_scenario, whose cases are steps that go in order.
enter_case() {
	work=$scratch/case-$KTAP_TESTNO
	mkdir -m 755 "$work"
	cd "$work" || exit
	[ -z "${SFU_ALONE:-}" ] || forget_earlier_cases
	before_each
}

# check NAME COMMAND...: the first command to fail in COMMAND fails the test.
check() {
	local name=$1 status

	shift
	[[ $name =~ ${SFU_CHECKS:-.} ]] || return 0
	(
		set -eo pipefail
		shopt -s inherit_errexit
		[ -n "${one_scenario:-}" ] || enter_case
		"$@"
	) >"$scratch/log" 2>&1 </dev/null
	status=$?
	if [ $status = 0 ]; then
		sed -n 's/^note: /# /p' "$scratch/log"
		ktap_test_pass "$name"
	elif [ $status = "$KSFT_SKIP" ] && grep -q '^skip: ' "$scratch/log"; then
		ktap_test_skip "$name: $(sed -n 's/^skip: //p' "$scratch/log")"
	else
		tail -n 40 "$scratch/log" | cut -c 1-300 | sed 's/^/# /'
		ktap_test_fail "$name"
		[ -n "${one_scenario:-}" ] || (forget_earlier_cases) >/dev/null 2>&1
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
	cd / && rm -rf "$scratch"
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
