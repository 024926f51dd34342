# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# For tests that run in the build root, on tools built with ASan and UBSan.

# shellcheck source=selftests/lib/checks.sh
. "$(dirname "${BASH_SOURCE[0]}")/checks.sh"

PATH=/src/build/x86_64-sanitize/install/bin:/src/selftests/lib:$PATH
# So that a sanitizer's report is never taken for an expected refusal.
export ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=abort_on_error=1

triple() {
	echo "${1/arm64/aarch64}-linux-gnu"
}

# stock ARCH NAME: one of the guest's files.
stock() {
	local root=/cache/guest-$1/root/usr

	case $2 in
	python3) echo "$root"/bin/python3.[0-9][0-9] ;;
	ld.so) echo "$root/lib/$(triple "$1")"/ld-linux-*.so.? ;;
	*) echo "$root/lib/$(triple "$1")/$2".so.? ;;
	esac
}

# The single-step checker without sanitizers, which would slow each step.
step() {
	"$install/bin/step_check" "$@" | grep -v 'in a stack switch'
}
