#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Code whose CFI is missing or wrong: in every sample, and at every instruction.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

export OPENBLAS_NUM_THREADS=1
kernels=$programs/wide/kernels
assembly=$programs/assembly/small

before_each() {
	running always_on=1
}

# sample COMMAND...: writes the stacks of all its samples to "all".
sample() {
	record -e cpu-clock/call-graph=fp,freq=200/u -- "$@" >&2
	stacks >all
}

# Leaves in "all" only the stacks that were taken in a thread named "hot".
keep_hot() {
	read_with script -F ip,sym --no-inline --comms hot | join_frames >all
}

# each_is CHOSEN WANTED: every stack in "all" that matches CHOSEN is WANTED.
each_is() {
	grep -E "$1" all >chosen
	echo "$(wc -l <chosen) stacks match $1" | note
	expect "$(wc -l <chosen)" -ge 10
	# Only the end of a long stack is shown, since that is where it goes wrong.
	expect "$(grep -vE "^$2\$" chosen | head -n 5 |
		awk '{ print substr($0, length($0) > 250 ? length($0) - 250 : 1) }')" = ""
}

sampled_assembly() {
	sample "$assembly" "$1" 100000000
	each_is "^$1( |\$)" "$1 work outer main $start"
}

sampled_blas() {
	sample "$kernels" blas sample
	keep_hot
	each_is . "(.* )?work main $start"
	each_is '^dgemm_kernel' "[^ ]+ dgemm_nn cblas_dgemm multiply work main $start"
}

# The library's own functions have no names, so stepping checks those frames.
sampled_jpeg() {
	sample "$kernels" jpeg sample
	keep_hot
	each_is . "(.* )?work main $start"
	each_is '^[^ ]+ [^ ]+ .*compress work' ".* jpeg_[a-z_]+ compress work main $start"
}

# V8 compiles a function when it is first called, from one of its builtins.
sampled_node() {
	sample node -e 'for (let i = 0; i < 300; i++)
		eval("(function () { return [1, " + i + "].map(x => x + 1); })")()'
	each_is Runtime_CompileLazy ".* node::Start[^ ]* (main )?$start"
}

steps() {
	stepped "$@" | note
}

every_kind() {
	local name

	for name in $("$assembly"); do
		stepped "$assembly" "$name"
	done
}

for name in no_cfi empty_fde second_exit; do
	check "samples in $name" sampled_assembly $name
done
check "samples in OpenBLAS" sampled_blas
check "samples in libjpeg-turbo" sampled_jpeg
check "samples under V8's builtins" sampled_node
check "steps in each kind of assembly" every_kind
check "steps in OpenBLAS" steps "$kernels" blas
check "steps in libjpeg-turbo" steps "$kernels" jpeg
if [ "$(uname -m)" = x86_64 ]; then
	OPENBLAS_CORETYPE=Haswell check "samples in OpenBLAS for Haswell" sampled_blas
	for core in Haswell Nehalem; do
		OPENBLAS_CORETYPE=$core check "steps in OpenBLAS for $core" steps "$kernels" blas
	done
else
	OPENBLAS_CORETYPE=ARMV8 check "steps in OpenBLAS without SVE" steps "$kernels" blas
	algorithms=(SHA1 SHA256 SHA512 AES-128-{CBC,CTR,XTS,GCM} ChaCha20-Poly1305)
	check "steps in OpenSSL" steps "$programs/crypto" "${algorithms[@]}"
	check "steps in OpenSSL's SHA-3" steps "$programs/crypto" SHA3-256
	OPENSSL_armcap=1 check "steps in OpenSSL with only Neon" \
		steps "$programs/crypto" SHA256 AES-128-{CBC,XTS}
fi
finish_in_guest
