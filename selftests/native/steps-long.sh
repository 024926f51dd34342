#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Over ten million instructions of real programs, against the core.
# shellcheck source=selftests/lib/native.sh
. "$(dirname "$0")/../lib/native.sh"

export PYTHONHASHSEED=1

long() {
	step -p 99.99 "$@" | note
}

check "C" long sqlite3 :memory: 'select sum(value), hex(randomblob(9)) from generate_series(1, 200)'
check "C++" long "$programs/throw" 3
check "Rust" long "$programs/rust" 600
check "python3" long -n 2000000 python3 -S -c pass
check "openssl" long -n 500000 openssl dgst -sha256 /dev/null
export MARKS=1
check "OpenSSL's assembly" long -m "$programs/crypto"
export OPENSSL_ia32cap='~0x200000200000000:0'
check "OpenSSL's assembly, without AES-NI and AVX2" long -m "$programs/crypto"
finish
