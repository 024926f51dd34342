#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Over ten million instructions of real programs, against the core.
# shellcheck source=selftests/lib/native.sh
. "$(dirname "$0")/../lib/native.sh"

export PYTHONHASHSEED=1

long() {
	step -p 99.99 "$@" | note
}

# OpenSSL's assembly, for each kind of CPU, after a start-up that is not stepped.
openssl_with() {
	local library

	for library in "$@"; do
		MARKS=1 OPENSSL_ia32cap=$library long -c -m "$programs/crypto"
	done
}

check "C" long sqlite3 :memory: 'select sum(value), hex(randomblob(9)) from generate_series(1, 200)'
check "C++" long "$programs/throw" 3
check "Rust" long "$programs/rust" 600
check "python3" long -n 4000000 python3 -S -c pass
check "openssl" long -n 1000000 openssl dgst -sha256 /dev/null
check "OpenSSL's assembly" openssl_with '~0' '~0x200000200000000:0'
finish
