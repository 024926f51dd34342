#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What Python's frames cost. Prints "figure NAME VALUE..." lines, in a guest that
# counts instructions.
# shellcheck source=selftests/lib/names.sh
. "$(dirname "$0")/../lib/names.sh"

set -e
sleep 10

# sample NAME PYTHON DEPTH: the cost, and the Python frames of the last.
sample() {
	local cost

	cost=$(record -m 2048 -e $traced -g -- "$2" "$named" cost "$3")
	echo "figure $1 $cost $(named_stacks '^py::' | awk -F ';' 'END { print NF - 1 }')"
}

running always_on=1
for python in /usr/bin/python3.13 "$install"/python-*/usr/bin/python3.11; do
	sample "${python##*python}.short" "$python" 27
	sample "${python##*python}.long" "$python" 97
	with_parameter runtimes 0 sample "${python##*python}.native" "$python" 27
done
