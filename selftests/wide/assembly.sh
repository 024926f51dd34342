#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Code whose CFI is missing or wrong: in every sample, and at every instruction.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"
# shellcheck source=selftests/lib/hot.sh
. "$install/lib/hot.sh"

export OPENBLAS_NUM_THREADS=1
kernels=$programs/wide/kernels
assembly=$programs/assembly/small

sampled_assembly() {
	sample_all "$assembly" "$1" 100000000
	hot_stacks_in "$1" "$1 work outer main $start"
}

sampled_blas() {
	sample_hot "$kernels" blas sample
	hot_stacks_in '.*' "(.* )?work main $start"
	hot_stacks_in 'dgemm_kernel[^ ]*' "[^ ]+ dgemm_nn cblas_dgemm multiply work main $start"
}

# The library's own functions have no names, so stepping checks those frames.
sampled_jpeg() {
	sample_hot "$kernels" jpeg sample
	hot_stacks_in '.*' "(.* )?work main $start"
	hot_stacks_in '[^ ]+ [^ ]+ .*compress work' ".* jpeg_[a-z_]+ compress work main $start"
}

# V8 compiles a function when it is first called, from one of its builtins.
sampled_node() {
	sample_all node -e 'for (let i = 0; i < 300; i++)
		eval("(function () { return [1, " + i + "].map(x => x + 1); })")()'
	hot_stacks_in '.*Runtime_CompileLazy.*' ".* node::Start[^ ]* (main )?$start"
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
