# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# For tests that depend on what a kernel lets the module hook.

# shellcheck source=selftests/lib/guest.sh
. "$(dirname "${BASH_SOURCE[0]}")/guest.sh"

# ftrace's own word, so that a module that wrongly loses deferral still fails.
can_trace_perf() {
	[ -e /tmp/can_trace_perf ] ||
		grep -m 1 -x perf_event_mmap /sys/kernel/tracing/available_filter_functions \
			>/tmp/can_trace_perf || true
	test -s /tmp/can_trace_perf
}

needs_deferral() {
	can_trace_perf || skip "before Linux 5.16, ftrace cannot hook what deferral needs"
}

with_deferral() {
	needs_deferral
	"$@"
}
