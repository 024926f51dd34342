#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Passes demo.sh's output on, and draws the folded stacks in it as flame graphs.
set -euo pipefail

# Brendan Gregg's flamegraph.pl, which Debian ships with a Perl profiler.
flamegraph=$(dpkg -L libdevel-nytprof-perl | grep '/flamegraph\.pl$' | sed -n 1p)
out=build/demo

mkdir -p $out
sed -u -e "/^folded /{ w $out/folded" -e 'd; }'
echo

# draw RUN TITLE
draw() {
	grep -q "^folded $1 " $out/folded || return 0
	sed -n "s/^folded $1 //p" $out/folded |
		perl "$flamegraph" --title "$2" --hash --height 12 \
			--fontsize 9 --minwidth 4 >"$out/flame-$1.svg"
	echo "$2: $out/flame-$1.svg"
}

draw without "Without sframe_unwind"
draw with "With sframe_unwind"
draw python "Python and C, with sframed --names"
