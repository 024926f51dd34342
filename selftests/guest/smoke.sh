#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# One pass over each hook, for the kernels that do not get the whole suite.
# shellcheck source=selftests/lib/hooks.sh
. "$(dirname "$0")/../lib/hooks.sh"

before_each() {
	running
}

doctor_is_content() {
	sframectl doctor | note
}

deferred() {
	record -g -e "$traced" -- "$programs/cold" unmap 20
	expect "$(count_whole)" = "20 20"
}

check "the module and the daemon start" counter_is daemon = 1
check "doctor" doctor_is_content
check "perf, after fork" stack_is "$whole_chain" "$programs/chain" fork
check "deferral" with_deferral deferred
check "held samples: close" with_deferral held close
check "BPF" same_spot bpf tracepoint kprobe uretprobe
check "ftrace" same_spot ftrace
check "uprobes and uretprobes" probes
before_each() {
	running always_on=1
}
check "signals" stepped "$programs/frames" signals
check "mremap" stepped "$programs/files" moved "$programs/libplain.so" "$programs/libother.so"
finish_in_guest
