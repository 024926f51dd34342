#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# release.sh COMMIT DIRECTORY CROSS_COMPILE: builds a release's tools, library and
# examples into DIRECTORY/release, with what guest/release.sh compares them to.
set -euo pipefail
top=$PWD
git archive "$1" | tar -x -C "$2"
cd "$2"
make -s -j2 tools OUT=out CROSS_COMPILE="$3" >/dev/null
mkdir release
cp out/sframe{ctl,d} release
cp out/libsframe-unwind.so.1.* release/libsframe-unwind.so.1
for name in jit profiler; do
	"$3gcc" -O2 -fomit-frame-pointer -D_GNU_SOURCE -rdynamic -Iinclude \
		-o "release/example-$name" "examples/$name.c" release/libsframe-unwind.so.1
done

# describe TREE NAME: what a guest cannot find out, since it has no source.
describe() {
	make -C "$1" -npq | sed -n 's/^\.PHONY: //p' | xargs -n 1 >"release/targets.$2" || true
	"$3gcc" -E -dM "$1/include/uapi/sframe_unwind.h" | grep '^#define SFU_' |
		grep -v SFU_ABI_VERSION >"release/macros.$2"
	grep -hoP '#define CONVERTER_REVISION \K\d+' -r "$1/tools" >"release/converter.$2"
}

describe . old "$3"
describe "$top" new "$3"
