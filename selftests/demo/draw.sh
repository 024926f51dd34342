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
for run in without with; do
	sed -n "s/^folded $run //p" $out/folded |
		perl "$flamegraph" --title "${run^} sframe_unwind" --hash --height 12 \
			--fontsize 9 --minwidth 4 >$out/flame-$run.svg
	echo "Flame graph $run the module: $out/flame-$run.svg"
done
