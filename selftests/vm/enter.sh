#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Run a command in the build root, with the checkout at /src and the cache at
# /cache. Compilers, linters and QEMU come from there, not from the host.
set -eu
# shellcheck source=selftests/vm/cache.sh
. "$(dirname "$0")/cache.sh"

[ -e "$cache/build.done" ] || die "no build root in $cache; run selftests/vm/setup.sh"

keep=()
for name in TERM CI ${!SFU_@}; do
	[ "$name" = SFU_CACHE ] || [ -z "${!name:-}" ] ||
		keep+=(--setenv "$name" "${!name}")
done

# The user's files then look like root's, as a guest's disk needs them to.
[ "$(id -u)" = 0 ] || keep+=(--unshare-user --uid 0 --gid 0)

exec bwrap --ro-bind "$cache/build" / --dev /dev --proc /proc \
	--dev-bind-try /dev/kvm /dev/kvm \
	--ro-bind /sys /sys --tmpfs /tmp --tmpfs /var/tmp \
	--bind "$top" /src --bind "$cache" /cache --chdir /src \
	--unshare-pid --unshare-net --die-with-parent --clearenv \
	--setenv PATH /usr/bin:/usr/sbin --setenv HOME /tmp \
	--setenv LANG C.UTF-8 --setenv PYTHONDONTWRITEBYTECODE 1 \
	--setenv SFU_IN_BUILD_ROOT 1 "${keep[@]}" -- "$@"
