#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The converter on the runtimes' files, and the core at each instruction of their code.
# shellcheck source=selftests/lib/native.sh
. "$(dirname "$0")/../lib/native.sh"
# shellcheck source=selftests/lib/java_steps.sh
. "$install/lib/java_steps.sh"

root=/cache/runtimes-guest-x86_64/root

stepper() {
	MARKS=1 step -m "$@"
}

# warns PATTERN FILE FROM TO: about a copy of FILE in which the bytes are replaced.
warns() {
	LC_ALL=C sed "s/$3/$4/g" "$2" >changed
	sframectl convert changed -o table 2>errors >/dev/null
	expect "$(<errors)" "~" "$1"
	sframectl convert "$2" -o table 2>errors >/dev/null
	expect "$(<errors)" = ""
}

check_java_steps
check "PCRE2" embedded_steps pcre2 libpcre2-8.so.0 -g
check "LuaJIT" embedded_steps luajit libluajit-5.1.so.2
check "a HotSpot that lacks a field is refused" warns \
	"changed: HotSpot 21 is not supported: it lacks _segmap" \
	"$root"/usr/lib/jvm/java-21-*/lib/server/libjvm.so '_segmap\x00' '_segmop\x00'
check "so is an unknown Erlang" warns "Erlang/OTP 99 is not supported" \
	"$root"/usr/lib/erlang/erts-*/bin/beam.smp '\x0027\x00' '\x0099\x00'
check "and an unknown LuaJIT" warns "LuaJIT is not supported" \
	"$root/usr/bin/luajit" '\x48\x89\x65\x50' '\x48\x89\x65\x30'
finish
