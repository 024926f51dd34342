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
while [ ! -b /dev/vdb ]; do
	sleep 0.05
done
mount -t ext4 /dev/vda /root
mkdir -p /root/opt/sfu /root/dev
tar -x -C /root/opt/sfu -f /dev/vdb
mount --move /dev /root/dev
exec switch_root /root /bin/bash /opt/sfu/init.sh
