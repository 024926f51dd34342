#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The module's limits, lowered by its debug parameters.
# shellcheck source=selftests/lib/users.sh
. "$(dirname "$0")/../lib/users.sh"

check "some forks that fail half-way" failed_forks 300
check "a lowered limit on mappings" over_limit mappings 500 \
	"over 500 executable mappings" debug_max_mappings=500
check "a lowered limit on files" over_limit files 500 \
	"user 1000 has too many files" debug_max_files=500
check "a lowered limit on pending tables" too_many_pending 200 debug_max_pending=200
finish_in_guest
