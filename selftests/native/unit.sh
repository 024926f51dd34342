#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The unit tests, under ASan and UBSan.
# shellcheck source=selftests/lib/native.sh
. "$(dirname "$0")/../lib/native.sh"

for name in $(unit -l 2>&1 | awk '$1 != "#" { print $NF }'); do
	check "$name" unit -r "global.$name"
done
finish
