#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The cases of limits.sh, at the limits that users get.
# shellcheck source=selftests/lib/users.sh
. "$(dirname "$0")/../lib/users.sh"

check "forks that fail half-way" failed_forks 3000
check "the limit on mappings" over_limit mappings 65536 "over 65536 executable mappings"
check "the limit on files" over_limit files 32768 "user 1000 has too many files"
check "the limit on pending tables" too_many_pending 8192
finish_in_guest
