#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The unit tests, under ASan and UBSan.
# shellcheck source=selftests/lib/native.sh
. "$(dirname "$0")/../lib/native.sh"

for name in $(unit -l 2>&1 | awk 'NF == 2 && $1 != "#" { print $1 "." $2 }'); do
	check "$name" unit -r "$name"
done
finish
