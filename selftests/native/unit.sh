#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The unit tests, under ASan and UBSan.
# shellcheck source=selftests/lib/native.sh
. "$(dirname "$0")/../lib/native.sh"

for source in /src/selftests/unit/*.c; do
	program=unit-$(basename "$source" .c)
	names=$("$program" -l 2>&1 | awk '$1 != "#" { print $NF }')
	for name in $names; do
		check "$name" "$program" -r "global.$name"
	done
done
finish
