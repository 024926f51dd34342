#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# prebuild.sh ROOT TREE: puts the source in TREE, and compiles it as host.sh will in
# the guest whose files are in ROOT. An emulator would take a quarter of an hour.
set -euo pipefail
root=$1 tree=$2

make -s dist
tar -x --strip-components=1 -C "$tree" -f build/sframe-unwind-*.tar.xz
release=$(ls "$root/usr/lib/modules")
# The build root has no mount(8) of its own.
PATH=$PATH:$root/usr/bin
exec unshare --map-root-user --mount bash -ec "
	mount --rbind /dev $root/dev
	mount -t tmpfs none $root/tmp
	mount -t tmpfs none $root/opt
	mount --mkdir --bind $tree $root/opt/sfu/checkout
	chroot $root make -s -j2 -C /opt/sfu/checkout module tools OUT=build/host \
		KDIR=/lib/modules/$release/build"
