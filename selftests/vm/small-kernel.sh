#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# small-kernel.sh KIND ARCH DIR: builds a kernel with the checks of KIND.config from
# /cache/linux, in the build root, and lays it out in DIR like an unpacked stock one.
set -euo pipefail

kind=$1 arch=$2 root=$3
make=(make -s "-j$(nproc)" -C /cache/linux "ARCH=$arch"
	"CROSS_COMPILE=${arch/arm64/aarch64}-linux-gnu-")
[ "$kind" != kcfi ] || make+=(LLVM=1)
release=$("${make[@]}" kernelversion)
tree=$root/usr/src/linux-headers-$release
make+=("O=$tree")

mkdir -p "$tree"
ln -s usr/lib "$root/lib"
grep -h ^CONFIG selftests/vm/{small,small-"$arch","$kind"}.config >"$root/wanted"
"${make[@]}" KCONFIG_ALLCONFIG="$root/wanted" allnoconfig
if grep -vxFf "$tree/.config" "$root/wanted"; then
	echo "this kernel does not take the options above" >&2
	exit 1
fi
"${make[@]}"
"${make[@]}" INSTALL_MOD_PATH="$root/usr" modules_install
cp "$tree/$("${make[@]}" image_name)" "$root/usr/lib/modules/$release/vmlinuz"
find "$tree" -name '*.o' -delete
