# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# For the scripts that run on the host.

cache=${SFU_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sframe-unwind}
top=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export cache top

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_packages() {
	local package missing=()

	command -v dpkg-query >/dev/null || die "this needs a Debian host"
	for package; do
		dpkg-query -W -f '${Status}' "$package" 2>/dev/null |
			grep 'ok installed' >/dev/null || missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	echo "setup: installing ${missing[*]}"
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
		--no-install-recommends "${missing[@]}"
}
