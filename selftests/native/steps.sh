#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The core's stack at every instruction. Seeded, so that runs are alike.
# shellcheck source=selftests/lib/native.sh
. "$(dirname "$0")/../lib/native.sh"

export PYTHONHASHSEED=1

marked() {
	MARKS=1 step -m "$@"
}

for name in $("$programs/frames"); do
	check "$name" marked "$programs/frames" "$name" "$programs/libtls.so"
done
for name in $("$programs/assembly/small"); do
	for size in small medium; do
		check "$name, in a $size file" marked "$programs/assembly/$size" "$name"
	done
done
for name in empty_fde second_exit unrecorded_move; do
	check "$name, in a large file" marked "$programs/assembly/large" $name
done
check "OpenSSL's AES-XTS" marked "$programs/crypto" AES-128-XTS
OPENSSL_ia32cap='~0x200000200000000:0' \
	check "OpenSSL's AES-XTS, bit-sliced" marked "$programs/crypto" AES-128-XTS
check "C, from the loader's first instruction" step "$programs/linked/bfd"
check "static C without section headers" step "$programs/linked/static-no-sections"
check "musl" step "$programs/linked/musl"
check "static musl" step "$programs/linked/musl-static"
check "C++ exceptions" marked "$programs/throw"
check "Rust" step "$programs/rust"
check "python3" step -n 400000 python3 -S -c pass
finish
