#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The module's stack and the stock kernel's, of the same samples of Debian's
# programs. A check fails if the stock kernel's has a true frame that ours lacks.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

busy=$programs/busy
samples=250
# Bytes that are neither random nor regular, to stand for sound and pictures.
noise=/usr/bin/perf

with_module() {
	[ ! -d "$parameters" ] || return 0
	load_exactly
	# Or else it keeps the runner waiting for the end of the output.
	start_daemon 3>&-
}

# figure NAME: from the last line of the report.
figure() {
	sed -n "\$s/.*\<$1 \([0-9]*\).*/\1/p" report
}

# compare FILE COMMAND...: the command is ended once enough samples were in FILE.
compare() {
	local status=0

	with_module
	side_by_side "$1" "$samples" "${@:2}" >report || status=$?
	# Not in the log of a failure, of which only the last lines are shown.
	sed 's/^/# /' report >&3
	expect "$status" = 0
}

# repeat FILE SCRIPT: compares while a shell runs the script again and again.
repeat() {
	compare "$1" sh -ec "while :; do $2; done"
}

# openssl_with WORDS ARGUMENT...: one process for each word, which is put for {}.
openssl_with() {
	tr ' ' '\n' <<<"$1" >words
	compare libcrypto xargs -a words -P 0 -I {} openssl "${@:2}"
}

# longer SAMPLES COMMAND...: for a program that does many different things.
longer() {
	samples=$1
	"${@:2}"
}

# Without the module, both stacks are the kernel's.
same_as_kernel() {
	unload
	side_by_side "$1" "$samples" "${@:2}" >report
	note <report
	expect "$(figure identical)" = "$(figure samples)"
}

wrong_table_fails() {
	with_module
	cp "$busy/c" misled
	sframectl convert "$busy/c-cut-short" -o wrong.sframe
	sframectl load misled wrong.sframe
	if side_by_side misled "$samples" ./misled plain >report; then
		echo "the wrong table went unnoticed"
		return 1
	fi
	tail -n 1 report | note
	expect "$(figure stock_better)" -ge $((samples * 9 / 10))
	expect "$(cat report)" "~" "stock +[0-9]+  misled[^ ]+ main  <- missing"
}

picture() {
	printf 'P6\n800 800\n255\n' >picture.ppm
	head -c $((800 * 800 * 3)) "$noise" >>picture.ppm
	"$@"
}

# Its table may still be pending in the first run, but not in the second.
blas() {
	local library

	library=$(echo /usr/lib/*/openblas-pthread/libopenblas.so.0)
	LD_PRELOAD=$library sleep 600 3>&- &
	trap 'kill $!' EXIT
	compare libopenblas "$busy/c" blas "$library"
	sframectl sync
	compare libopenblas "$busy/c" blas "$library"
}

redis() {
	local client

	(
		eventually test -S redis.socket
		exec redis-benchmark -s redis.socket -l -q -n 2000 -P 50 -r 10000 -c 2
	) >/dev/null 2>&1 3>&- &
	client=$!
	trap 'kill $client 2>/dev/null || true' EXIT
	compare redis redis-server --port 0 --unixsocket redis.socket --save ''
}

c_compiler() {
	local n

	echo '#include <stdio.h>' >unit.c
	for n in {1..100}; do
		echo "int f$n(int *a, int n) { int s = 0; while (n--)
			s += a[n] > $n ? printf(\"%d\", s) : a[n] / $n; return s; }"
	done >>unit.c
	repeat cc1 'gcc -O2 -c unit.c'
}

ocaml_compiler() {
	local n

	for n in {1..300}; do
		echo "let rec f$n = function [] -> $n | (a, b) :: rest ->
			List.length (List.map (fun x -> x + a) b) + f$n rest"
	done >unit.ml
	repeat ocamlopt 'ocamlopt -c unit.ml'
}

go_filter() {
	find /usr/include /usr/lib >paths
	repeat fzf 'cat paths paths paths paths | fzf --filter libso'
}

exec 3>&1
check "the stock walk is the kernel's, with frame pointers" \
	same_as_kernel busy/c "$busy/c" ffi
check "the stock walk is the kernel's, without them" \
	same_as_kernel liblzma xz -T1 -c /dev/urandom
check "a wrong table is noticed" wrong_table_fails

check "libjpeg-turbo" picture repeat libjpeg 'cjpeg picture.ppm | djpeg'
check "webp" picture repeat libwebp 'cwebp -quiet picture.ppm -o picture.webp'
check "x264" repeat libx264 \
	"x264 --quiet --demuxer raw --input-res 320x240 -o video.264 $noise"
check "flac" repeat libFLAC \
	"flac -s -c -8 --force-raw-format --endian=little --sign=signed \
	--channels=1 --bps=8 --sample-rate=44100 $noise"
check "lame" repeat lame "lame --quiet -r $noise sound.mp3"
check "opus" repeat libopus "opusenc --quiet --raw $noise sound.opus"
check "zstd" repeat zstd "zstd -c -9 $noise | zstd -d"
check "OpenBLAS" blas
check "libffi" compare libffi "$busy/c" ffi
check "OpenSSL's digests" openssl_with 'sha1 sha256 sha512 sha3-256' \
	{} /dev/zero
check "OpenSSL's ciphers" openssl_with 'aes-128-gcm aes-128-xts aes-128-cbc chacha20-poly1305' \
	speed -seconds 60 -bytes 4096 -evp {}
check "OpenSSL's signatures" openssl_with 'rsa2048 ecdsap256 ed25519' \
	speed -seconds 60 {}
check "libgcrypt" repeat libgcrypt "gpg --batch --quiet --no-options --no-autostart \
	--homedir . --print-mds $noise"
check "sqlite3" compare sqlite3 sqlite3 :memory: "create table t(a primary key, b);
	with recursive n(i) as (select 1 union all select i + 1 from n)
	insert into t select hex(randomblob(8)), printf('%f', i) from n"
check "redis" redis
check "gcc" longer 1000 c_compiler
check "Python" longer 1000 compare python3 python3 -c 'import ctypes, json, re
order = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(
    lambda a, b: len(re.findall("[0-9]", json.dumps([a, b]))) % 3 - 1)
while True: ctypes.CDLL(None).qsort((ctypes.c_int * 99)(), 99, 4, order)'
check "Go: fzf" go_filter
check "Go: cgo" longer 750 compare busy/go "$busy/go"
check "Rust: ripgrep" repeat bin/rg "rg -c '\w+_t\s+\w+\(' /usr/include"
check "OCaml: ocamlopt" longer 750 ocaml_compiler
check "Node" longer 2000 compare libnode node "$busy/busy.js"
finish_in_guest
