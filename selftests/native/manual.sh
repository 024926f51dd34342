#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Help, man pages, completion and the source must agree.
# shellcheck source=selftests/lib/native.sh
. "$(dirname "$0")/../lib/native.sh"
# shellcheck source=tools/packaging/completion.sh
. /src/tools/packaging/completion.sh

man=/src/Documentation/man

words() {
	grep -vxE -- '--help|--usage' | sort -u | xargs -r printf '%s '
}

# completed WORD...: for the last one.
completed() {
	COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
	_sframe_unwind "$1" "${!#}" "${COMP_WORDS[-2]}" || true
	printf '%s\n' "${COMPREPLY[@]}" | words
}

options_in_help() {
	"$@" --help | sed -nE 's/^ +(-., )?(--[a-z-]+).*/\2/p' | words
}

# options_in_page PAGE HEADING
options_in_page() {
	sed -nE "/^\\.S[HS] $2( |\$)/,/^\\.S[HS] /{ s/\\\\//g; s/^\\.BI? (--[a-z-]+).*/\\1/p }" \
		"$man/$1" | words
}

commands() {
	sframectl --help | sed -nE 's/^  ([a-z]+) .*/\1/p' | words
}

same_commands() {
	expect "$(commands)" "~" doctor
	expect "$(sed -nE 's/^\.SS ([a-z]+).*/\1/p' "$man"/sframectl.8 | words)" = "$(commands)"
	expect "$(completed sframectl "")" = "$(commands)"
}

# same_options HEADING COMMAND...
same_options() {
	local helped

	helped=$(options_in_help "${@:2}")
	expect "$helped" "~" --
	expect "$(options_in_page "$2.8" "$1")" = "$helped"
	expect "$(completed "${@:2}" --)" = "$helped"
}

same_functions() {
	local exported

	exported=$(nm -D --defined-only "$install/bin/libsframe-unwind.so.1" | grep -o 'sfu_\w*' | words)
	expect "$(grep -oP 'sfu_\w+(?=\([a-z])' /src/include/sframe-unwind.h | words)" = "$exported"
	expect "$(grep -ohP '^\.BI .*\Ksfu_\w+(?=\()' "$man"/*.3 | words)" = "$exported"
}

# documented PAGE: each line of input is a word in it.
documented() {
	local name count=0

	while read -r name; do
		grep -qw "$name" "$1" || expect "$name" = "in $1"
		count=$((count + 1))
	done
	expect "$count" -gt 5
}

all_is_documented() {
	grep -oP 'counter\(\K\w+|"", "\K\w+' /src/src/module/{base/counters.h,top/report.c} -h |
		documented "$man"/sframectl.8
	grep -oP 'PARM_DESC\(\K\w+' /src/src/module/top/main.c | documented /src/Documentation/usage.rst
	grep -oP '^#define \KSFU_IOC_\w+' /src/include/uapi/sframe_unwind.h |
		documented /src/Documentation/abi.rst
}

# In both directions, and each but "root" has a remedy.
same_reasons() {
	local header=/src/include/sfu/walk.h

	expect "$(sed -n '/^Why a stack ended/,/^Held samples/s/^\W\W\([a-z_]\+\)\W\W  .*/\1/p' \
		/src/Documentation/troubleshooting.rst | words)" = \
		"$(grep -oP '^\tend\(\w+, \K\w+' "$header" | words)"
	expect "$(grep -oP '^\t\[SFU_END_\K\w+' /src/tools/sframectl/cmd/remedy.c | words)" = \
		"$(grep -oP '^\tend\(\K\w+' "$header" | grep -vx ROOT | words)"
}

library_is_mit() {
	expect "$(cat /src/build/x86_64/pic/tools/*/*.d | tr -s ' :' '\n' | grep '\.[ch]$' |
		sort -u | (cd /src && xargs grep -L 'SPDX.* OR MIT'))" = ""
}

one_version() {
	local version

	version=$(sframectl --version | cut -d ' ' -f 2)
	grep -x "PACKAGE_VERSION=\"$version\"" /src/dkms.conf
	grep -x "Version: *$version" /src/tools/packaging/*.spec
	expect "$(dpkg-parsechangelog -l /src/tools/packaging/debian/changelog -S Version)" = "$version"
}

check "commands" same_commands
for command in $(commands); do
	check "the options of sframectl $command" same_options "$command" sframectl "$command"
done
check "the options of sframed" same_options OPTIONS sframed
check "the library's functions" same_functions
check "counters, parameters and ioctls are documented" all_is_documented
check "the reasons for which a walk ends" same_reasons
check "all that the library is built from is under the MIT licence" library_is_mit
check "one version" one_version
finish
