#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The lint of includes passes on the source, and fails on copies that break a rule.
# shellcheck source=selftests/lib/native.sh
. "$(dirname "$0")/../lib/native.sh"

lint() {
	python3 /src/selftests/runner/layers.py "$@"
}

# finds PATTERN FILE=INCLUDE...: adds those one-line files to a copy of the source.
finds() {
	local pattern=$1 copy added

	shift
	copy=$(mktemp -d -p "$work")
	cp -r /src/{include,src,tools} "$copy"
	for added; do
		echo "#include ${added#*=}" | install -D /dev/stdin "$copy/${added%%=*}"
	done
	refuses "$pattern" lint "$copy"
}

check "the source passes" lint /src
check "an upward include in src" \
	finds 'src/module/base/low.c:1: "top/high.h" goes up a layer' \
	'src/module/base/low.c="top/high.h"' 'src/module/top/high.h=<linux/types.h>'
check "an upward include in tools" \
	finds 'tools/common/low.c:1: "cfi/cfi.h" goes up a layer' \
	'tools/common/low.c="cfi/cfi.h"'
check "an upward include from a sub-folder, in angle brackets" \
	finds 'tools/convert/analysis/low.c:1: <convert/convert.h> goes up a layer' \
	'tools/convert/analysis/low.c=<convert/convert.h>'
check "a circle in src" \
	finds 'src/core/b.c:1: circle of includes: src/core/a -> src/core/b -> src/core/a' \
	'src/core/a.c="b.h"' 'src/core/b.c="a.h"' src/core/{a,b}'.h=<sfu/types.h>'
check "a circle in tools" \
	finds 'tools/elf/c.h:1: circle of includes: tools/elf/a -> tools/elf/b -> tools/elf/c' \
	'tools/elf/a.h="b.h"' 'tools/elf/b.h="c.h"' 'tools/elf/c.h="elf/a.h"'
check "the tools may not include the module" \
	finds 'tools/common/a.c:1: tools/common may not include src/module/base' \
	'tools/common/a.c="../../src/module/base/b.h"' 'src/module/base/b.h=<linux/types.h>'
check "a folder in no layer" \
	finds 'tools/cfi/new/a.c:1: tools/cfi/new is in no layer' 'tools/cfi/new/a.c=<stdio.h>'
check "an include that cannot be resolved" \
	finds 'src/core/a.c:1: cannot resolve "absent.h"' 'src/core/a.c="absent.h"'
finish
