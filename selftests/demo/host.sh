#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# make demo HOST=1: the demo on the running kernel. Unloads the module afterwards.
set -euo pipefail
# shellcheck source=selftests/vm/cache.sh
. "$(dirname "$0")/../vm/cache.sh"
# shellcheck source=selftests/vm/packages.sh
. "$top/selftests/vm/packages.sh"
cd "$top"
out=build/host

[ -e /proc/modules ] || die "this kernel cannot load modules; try plain 'make demo'"
[ ! -d /sys/module/sframe_unwind ] ||
	die "sframe_unwind is loaded; stop sframed and unload it, for the comparison"
install_packages "linux-headers-$(uname -r)" "${demo_packages[@]}"

make module tools OUT=$out
mkdir -p $out/install/{bin,demo,lib}
cp sframe_unwind.ko $out/install
cp $out/sframectl $out/sframed $out/install/bin
cp selftests/demo/{demo.sh,orders.py} $out/install/demo
cp selftests/lib/mix.sh $out/install/lib
gcc -O2 -D_GNU_SOURCE -Iinclude -Itools -o $out/install/bin/whole \
	selftests/helpers/whole.c tools/common/util.c src/core/{arch,row,sframe,table}.c \
	-ldw -lelf
as_root env ROUNDS="${ROUNDS:-10}" $out/install/demo/demo.sh | selftests/demo/draw.sh
