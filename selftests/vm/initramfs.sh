#!/bin/busybox sh
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash
# /init of a guest: load drivers, mount the root disk, unpack the tests onto it.
set -e
/bin/busybox --install -s /bin
mount -t devtmpfs none /dev
for driver in /drivers/*; do
	insmod "$driver"
done
# The kernel's command line may name other disks, which come in either order.
set -- "${disks:-/dev/vd}a" "${disks:-/dev/vd}b"
until [ -b "$1" ] && [ -b "$2" ]; do
	sleep 0.05
done
if ! mount -t ext4 "$1" /root; then
	set -- "$2" "$1"
	mount -t ext4 "$1" /root
fi
mkdir -p /root/opt/sfu /root/dev
tar -x -C /root/opt/sfu -f "$2"
mount --move /dev /root/dev
exec switch_root /root /bin/bash /opt/sfu/init.sh
