#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Fill the cache with the named parts, once:
#   build              Debian root with compilers, linters and QEMU
#   guest-ARCH         root disk of a guest
#   wide-guest-ARCH    the same, with codecs, runtimes and compilers
#   runtimes-guest-ARCH  the same, with Java and other runtimes that generate code
#   kernel-NAME-ARCH   stock kernel with its headers (names: packages.sh)
#   perf-ARCH          the newest kernel's perf, with the libraries that it needs
#   series             headers of each series of kernels that is backported
#   binutils           an assembler for each SFrame variant, and ruff
#   source             checkpatch and kselftest, from Debian's kernel source
#   java-source        a module of the source of each JDK, for javac to compile
#   python-ARCH        Debian 12's Python, and the library of Debian 13's
#   nginx-ARCH         nginx, and the packer UPX
#   linux              all of that source
#   debug-ARCH         a small kernel with KASAN and lockdep, built from it
#   kcsan-x86_64       another, with KCSAN
#   kcfi-x86_64        another, built by clang with kCFI
#   systemd-x86_64     a whole Debian guest, with its kernel, for the packages
#   second-x86_64      a newer kernel for that guest to install
#   firmware           OVMF, shim and GRUB, to boot that guest with Secure Boot
#   demo-x86_64        that guest, with what "make demo HOST=1" needs
#   gcc-10             the compilers of Linux 5.10
#   bochs              an emulator that has IBT, and the makings of its boot CD
set -euo pipefail
# shellcheck source=selftests/vm/cache.sh
. "$(dirname "$0")/cache.sh"
# shellcheck source=selftests/vm/packages.sh
. "$top/selftests/vm/packages.sh"

keyring=/usr/share/keyrings/debian-archive-keyring.gpg

configured_mirror() {
	# shellcheck disable=SC2016 # apt expands these
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

find_mirror() {
	mirror=${SFU_MIRROR:-$(configured_mirror)}
	if [ -z "$mirror" ]; then
		as_root apt-get update -qq
		mirror=$(configured_mirror)
	fi
	[ -n "$mirror" ] || die "apt knows no Debian mirror; set SFU_MIRROR"
}

# Prints the host's proxy and validity settings, for the apt runs below.
host_apt_options() {
	apt-config dump | grep -E '^Acquire::(https?::Proxy|Check-)' || true
	echo 'Acquire::Retries "3";'
}

debian_arch() {
	case $1 in
	x86_64) echo amd64 ;;
	arm64) echo arm64 ;;
	*) die "unknown architecture '$1'" ;;
	esac
}

# bootstrap DIR SUITE VARIANT ARCHITECTURES PACKAGE...: with backports set, a
# package may be NAME/SUITE-backports.
bootstrap() {
	local dir=$1 from=$2 variant=$3 architectures=$4
	local source="deb [signed-by=$keyring] $mirror $from"

	shift 4
	mkdir -p "$dir"
	mmdebstrap --variant="$variant" --architectures="$architectures" \
		--skip=check/qemu --include="$*" --aptopt="$(host_apt_options)" \
		--dpkgopt=force-unsafe-io --format=tar \
		"$from" - "$source main" ${backports:+"$source-backports main"} |
		tar -x -C "$dir" --no-same-owner --exclude='./dev/*'
}

# private_apt SUITE ARCH COMMAND ARGUMENT...: apt on lists of its own.
private_apt() {
	local state=$cache/apt.$$/$1-$2

	if [ ! -e "$state/fresh" ]; then
		mkdir -p "$state"/{lists/partial,archives/partial,none}
		echo "deb [signed-by=$keyring] $mirror $1 main" >"$state/sources.list"
		: >"$state/status"
		cat >"$state/apt.conf" <<-CONF
			Dir::Etc::SourceList "$state/sources.list";
			Dir::Etc::SourceParts "$state/none";
			Dir::Etc::Parts "$state/none";
			Dir::Etc::PreferencesParts "$state/none";
			Dir::State "$state";
			Dir::State::status "$state/status";
			Dir::Cache "$state";
			APT::Architecture "$2";
			APT::Architectures { "$2"; };
			APT::Sandbox::User "$(id -un)";
			Acquire::Languages "none";
			$(host_apt_options)
		CONF
		APT_CONFIG=$state/apt.conf apt-get update -qq --error-on=any >&2
		touch "$state/fresh"
	fi
	APT_CONFIG=$state/apt.conf "${@:3}"
}

# dependencies SUITE ARCH PACKAGE: those that are parts of a kernel.
dependencies() {
	private_apt "$1" "$2" apt-cache show --no-all-versions "$3" |
		sed -n 's/^Depends://p' |
		grep -oE 'linux-(image|binary|modules|base|headers|kbuild|source)-[0-9][^ ,]*' ||
		true
}

# kernel_packages SUITE ARCH FLAVOUR
kernel_packages() {
	local headers package

	# The headers name the version, since the image may run ahead of them.
	headers=$(dependencies "$1" "$2" "linux-headers-${3/@/$2}" | grep linux-headers)
	for package in "$headers" "${headers/headers/image}"; do
		echo "$package"
		dependencies "$1" "$2" "$package"
	done | sort -u
}

# unpack DIR SUITE ARCH PACKAGE...: with keep_debs set, those stay in DIR/debs.
unpack() {
	local dir=$1 deb

	mkdir -p "$dir/debs"
	(cd "$dir/debs" && private_apt "$2" "$3" apt-get download -qq "${@:4}")
	for deb in "$dir"/debs/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" |
			tar -x -C "$dir" --no-same-owner --keep-directory-symlink
	done
	[ -n "${keep_debs:-}" ] || rm -r "$dir/debs"
}

make_build() {
	bootstrap "$1" "$suite" apt amd64,arm64 "${build_packages[@]}"
	mkdir "$1"/{src,cache}
}

make_guest() {
	local root=$1/root

	bootstrap "$root" "$suite" extract "$(debian_arch "${1##*guest-}")" \
		"${guest_packages[@]}"
	# No maintainer script has run, so do the little that the tests need.
	ln -sf mawk "$root/usr/bin/awk"
	cp "$root/usr/share/base-passwd/passwd.master" "$root/etc/passwd"
	cp "$root/usr/share/base-passwd/group.master" "$root/etc/group"
	rm -rf "$root"/usr/share/{doc,man,locale} "$root"/var/{cache,lib}/apt
	"$top/selftests/vm/enter.sh" mke2fs -q -t ext4 -O ^has_journal \
		-d "/cache/${1##*/}/root" "/cache/${1##*/}/disk.img" 4G
}

make_wide() {
	local guest_packages=("${guest_packages[@]}" "${wide_packages[@]}")

	make_guest "$1"
}

make_runtimes() {
	local guest_packages=("${guest_packages[@]}" "${runtime_packages[@]}") link

	make_guest "$1"
	# So that Java also runs from the build root.
	find "$1/root/usr/lib/jvm" -lname '/*' | while read -r link; do
		ln -sfnr "$1/root$(readlink "$link")" "$link"
	done
}

# unpack_kernel DIR SUITE ARCH PACKAGE...
unpack_kernel() {
	local package

	mkdir -p "$1/usr/lib"
	ln -s usr/lib "$1/lib"
	for package in "${@:4}"; do
		case $package in
		linux-kbuild-*) unpack "$1" "$2" amd64 "$package" ;;
		*) unpack "$1" "$2" "$3" "$package" ;;
		esac
	done
	# Some header packages expect to be installed in /usr/src.
	sed -i "s| /usr/src/| /cache/${1#"$cache"/}/usr/src/|" \
		"$1"/usr/src/linux-headers-*"$3"*/Makefile
}

make_kernel() {
	local name=${1##*/kernel-} arch from flavour parts=()

	arch=$(debian_arch "${name##*-}")
	[ -n "${kernels[${name%-*}]:-}" ] || die "unknown kernel '${name%-*}'"
	read -r from flavour <<<"${kernels[${name%-*}]}"
	mapfile -t parts < <(kernel_packages "$from" "$arch" "$flavour")
	unpack_kernel "$1" "$from" "$arch" "${parts[@]}"
}

make_perf() {
	backports=1 bootstrap "$1" "$suite" extract "$(debian_arch "${1##*perf-}")" \
		"linux-perf/$suite-backports"
}

make_series() {
	local from=$suite-backports name arch series package parts

	for name in x86_64 arm64; do
		arch=$(debian_arch $name)
		private_apt "$from" "$arch" apt-cache pkgnames linux-headers- |
			sed -nE "s/^linux-headers-([0-9]+\.[0-9]+)[^-]*-$arch\$/\1 &/p" |
			sort -rV | awk '!seen[$1]++' |
			while read -r series package; do
				mapfile -t parts < <(dependencies "$from" "$arch" "$package" |
					grep -vE 'linux-(image|binary|modules)')
				unpack_kernel "$1/$series-$name" "$from" "$arch" "$package" \
					"${parts[@]}" </dev/null
			done
	done
}

make_systemd() {
	bootstrap "$1" "$suite" apt amd64 "${systemd_packages[@]}"
	"$top/selftests/vm/enter.sh" mke2fs -q -t ext4 -d "/cache/${1##*/}" \
		"/cache/${1##*/}.img" 4G
	mv "$1.img" "$1/disk.img"
}

make_second() {
	local parts

	mapfile -t parts < <(kernel_packages "$suite-backports" amd64 cloud-@)
	keep_debs=1 unpack_kernel "$1" "$suite-backports" amd64 "${parts[@]}" linux-base
}

make_demo() {
	local systemd_packages=("${systemd_packages[@]}" "${demo_packages[@]}")

	make_systemd "$1"
}

make_firmware() {
	unpack "$1" "$suite" amd64 "${firmware_packages[@]}"
	keep_debs=1 unpack "$1/enrolment" "$suite" amd64 "${enrolment_packages[@]}"
}

make_bochs() {
	bootstrap "$1" "$suite" extract amd64 "${bochs_packages[@]}"
}

# These run in the build root, with its libraries and assemblers.
make_gcc() {
	unpack "$1" bullseye amd64 "${gcc_packages[@]}"
	mkdir -p "$1/usr/aarch64-linux-gnu"
	ln -s /usr/aarch64-linux-gnu/bin "$1/usr/aarch64-linux-gnu/bin"
}

make_binutils() {
	bootstrap "$1/v1" bookworm extract amd64 "${binutils_packages[@]}"
	bootstrap "$1/v3" sid extract amd64 "${binutils_packages[@]}" ruff
	# No Debian suite has binutils 2.45, the only one to write this variant.
	if command -v micromamba >/dev/null; then
		micromamba create -q -y -r "$1/mamba" -p "$1/v2-pcrel" \
			-c conda-forge 'binutils_impl_linux-64=2.45' \
			'binutils_impl_linux-aarch64=2.45'
	fi
}

make_source() {
	unpack "$1" "$suite" amd64 "$(dependencies "$suite" amd64 linux-source)"
	tar -x -C "$1" -f "$1"/usr/src/linux-source-*.tar.xz --strip-components=1 \
		--wildcards --no-wildcards-match-slash '*/.clang-format' \
		'*/scripts/'{checkpatch.pl,spelling.txt,const_structs.checkpatch} \
		'*/tools/testing/selftests/'{'kselftest*',run_kselftest.sh}
	rm -r "${1:?}/usr"
}

make_java() {
	local version

	unpack "$1/packages" "$suite" amd64 openjdk-{21,25}-source
	for version in 21 25; do
		"$top/selftests/vm/enter.sh" python3 -c 'import sys, zipfile
source = zipfile.ZipFile(sys.argv[1])
source.extractall(sys.argv[2], [n for n in source.namelist() if n.startswith("java.naming/")])' \
			"$(find "$1/packages" -type f -path "*-$version/*src.zip" -printf '/cache/java-source/packages/%P')" \
			"/cache/java-source/$version"
	done
	rm -r "$1/packages"
}

make_python() {
	local arch

	arch=$(debian_arch "${1##*python-}")
	unpack "$1" bookworm "$arch" python3.11-minimal libpython3.11{,-minimal,-stdlib}
	unpack "$1" "$suite" "$arch" libpython3.13
	rm -r "${1:?}"/{etc,usr/share}
	find "$1" \( -xtype l -o -lname '/*' \) -delete
}

make_nginx() {
	unpack "$1" "$suite" "$(debian_arch "${1##*nginx-}")" nginx libcrypt1 upx-ucl
	rm -r "${1:?}/usr/share"
	find "$1" \( -xtype l -o -lname '/*' \) -delete
}

make_linux() {
	unpack "$1/package" "$suite" amd64 "$(dependencies "$suite" amd64 linux-source)"
	tar -x -C "$1" -f "$1"/package/usr/src/linux-source-*.tar.xz --strip-components=1
	rm -r "$1/package"
}

make_small() {
	local name=${1##*/}

	"$top/selftests/vm/enter.sh" selftests/vm/small-kernel.sh "${name%-*}" "${name#*-}" \
		"/cache/$name"
}

make_debug() { make_small "$1"; }
make_kcsan() { make_small "$1"; }
make_kcfi() { make_small "$1"; }

# recipe KIND PART: a part is rebuilt when this has changed.
recipe() {
	declare -f "make_$1"
	case $1 in
	build) echo "$suite ${build_packages[*]}" ;;
	guest) echo "$suite ${guest_packages[*]}" ;;
	wide) echo "$suite ${guest_packages[*]} ${wide_packages[*]}" ;;
	runtimes) echo "$suite ${guest_packages[*]} ${runtime_packages[*]}" ;;
	binutils) echo "${binutils_packages[*]}" ;;
	systemd) echo "$suite ${systemd_packages[*]}" ;;
	demo) echo "$suite ${systemd_packages[*]} ${demo_packages[*]}" ;;
	firmware) echo "$suite ${firmware_packages[*]} ${enrolment_packages[*]}" ;;
	bochs) echo "$suite ${bochs_packages[*]}" ;;
	gcc) echo "${gcc_packages[*]}" ;;
	debug | kcsan | kcfi) grep -h ^CONFIG "$top"/selftests/vm/{small,"small-${2#*-}","$1"}.config ;;
	esac
}

ensure() {
	local part=$1 kind=${1%%-*} sum start=$SECONDS

	declare -F "make_$kind" >/dev/null || die "unknown part '$part'"
	sum=$(recipe "$kind" "$part" | sha256sum)
	[ "$(cat "$cache/$part.done" 2>/dev/null)" != "$sum" ] || return 0

	echo "setup: making $part (once; log: $cache/$part.log)"
	[ -n "${mirror:-}" ] || find_mirror
	rm -rf "${cache:?}/$part" "$cache/$part.done"
	trap 'tail -n 20 "$cache/$part.log" >&2' ERR
	set -E
	"make_$kind" "$cache/$part" >"$cache/$part.log" 2>&1
	trap - ERR
	echo "$sum" >"$cache/$part.done"
	echo "setup: made $part in $((SECONDS - start)) s"
}

[ "$(uname -m)" = x86_64 ] || die "the test environment needs an x86-64 host"
install_packages "${host_packages[@]}"
[ "$(id -u)" = 0 ] || install_packages uidmap
mkdir -p "$cache"
trap 'rm -rf "$cache/apt.$$"' EXIT
for part in build "$@"; do
	exec 9>"$cache/$part.lock"
	flock 9
	ensure "$part"
done
