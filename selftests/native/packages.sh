#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A packager's work, outside the checkout. Leaves the debs in build/packages.
# shellcheck source=selftests/lib/checks.sh
. "$(dirname "$0")/../lib/checks.sh"

one_scenario=1
headers=$(echo /cache/kernel-6.12-x86_64/usr/src/linux-headers-*-amd64)
release=${headers##*/linux-headers-}

# By way of a repository of its own, so that uncommitted work is tested too.
clone() {
	local git=(git --git-dir=origin --work-tree=/src -c user.name=test -c user.email=test)

	git init -q --bare origin
	"${git[@]}" add -A
	"${git[@]}" commit -qm test
	git clone -q "file://$work/origin" clone
}

debs_from_clone() {
	make -C clone deb
	expect "$(cd clone/build/deb && echo *.deb | sed -E 's/_[^ ]*//g; s/ [^ ]*-dbgsym//g')" = \
		"libsframe-unwind-dev libsframe-unwind1 sframe-unwind-dkms sframe-unwind-tools"
	rm -rf /src/build/packages
	mkdir -p /src/build/packages/debs
	cp clone/build/deb/*sframe-unwind{1,-dev,-dkms,-tools}_*.deb /src/build/packages/debs
}

lintian_is_content() {
	lintian --allow-root --fail-on error,warning clone/build/deb/*.changes
}

tarball_is_the_clone() {
	tar -xf clone/build/*.tar.xz
	mv sframe-unwind-* unpacked
	diff -r -x .git -x build clone unpacked
}

debs_from_tarball() {
	local deb

	make -C unpacked deb
	for deb in /src/build/packages/debs/*; do
		cmp "$deb" "unpacked/build/deb/${deb##*/}"
	done
}

install_and_uninstall() {
	local make=(make -j2 -C unpacked "KDIR=$headers" "DESTDIR=$work/a root" PREFIX=/opt/sfu
		CONFIG_DEBUG_INFO_BTF_MODULES=)

	"${make[@]}"
	"${make[@]}" install install-dkms
	diff -r -x '*.o' -x '.*' unpacked/src "a root"/opt/sfu/src/sframe-unwind-*/src
	test -s "a root/lib/modules/$release/updates/sframe_unwind.ko"
	grep -x ExecStart=/opt/sfu/sbin/sframed "a root/opt/sfu/lib/systemd/system/sframed.service"
	ln -s "a root/opt/sfu" prefix
	# shellcheck disable=SC2046 # flags
	gcc -Wall -Werror -o example unpacked/examples/jit.c \
		$(pkg-config --define-prefix --cflags --libs "$work/prefix/lib/pkgconfig/sframe-unwind.pc" |
			sed "s|/opt/sfu|prefix|g")
	g++ -Wall -Werror -fsyntax-only -x c++ prefix/include/sframe-unwind.h
	LD_LIBRARY_PATH=prefix/lib refuses "No such device" ./example
	"${make[@]}" uninstall
	expect "$(find "a root" ! -type d)" = ""
}

dkms_from_clone() {
	local dkms=(dkms --dkmstree "$work/dkms" --sourcetree "$work/sources")

	mkdir dkms sources
	rm -r clone/build
	"${dkms[@]}" add clone
	CONFIG_DEBUG_INFO_BTF_MODULES='' "${dkms[@]}" build "$(echo sources/* | sed -E 's|.*/(.*)-|\1/|')" \
		-k "$release" --kernelsourcedir "$headers"
	test -s dkms/sframe-unwind/*/"$release"/x86_64/module/sframe_unwind.ko*
}

rpms() {
	local file

	rpmbuild -tb --nodeps --define "_topdir $work/rpm" unpacked/build/*.tar.xz
	rpm --dbpath "$work/rpm" -qlp rpm/RPMS/*/*.rpm >listed
	for file in bin/{sframectl,sframed} dkms.conf sframe-unwind.pc sframed.service; do
		grep "$file\$" listed
	done
}

check "a clone" clone
check "make deb, in the clone" debs_from_clone
check "lintian has no error or warning" lintian_is_content
check "the tarball has all of the clone" tarball_is_the_clone
check "make deb, in the tarball, gives the same bytes" debs_from_tarball
check "make install and uninstall, from the tarball" install_and_uninstall
check "dkms builds the clone" dkms_from_clone
check "rpmbuild builds the tarball" rpms
finish
