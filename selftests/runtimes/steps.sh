#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The module at each instruction of generated code.
# shellcheck source=selftests/lib/runtimes.sh
. "$(dirname "$0")/../lib/runtimes.sh"
# shellcheck source=selftests/lib/java_steps.sh
. "$install/lib/java_steps.sh"

root=

stepper() {
	running always_on=1
	stepped "$@" | grep -v 'in a stack switch'
}

check_java_steps
check "PCRE2" embedded_steps pcre2 libpcre2-8.so.0 -g
finish_with_runtimes
