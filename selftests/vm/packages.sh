# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
# What setup.sh installs. Changing a list rebuilds the part that uses it.

suite=trixie

host_packages=(mmdebstrap bubblewrap debian-archive-keyring xz-utils zstd)

tool_libraries=(libelf-dev libdw-dev libjson-c-dev libseccomp-dev libbpf-dev
	libunwind-dev libsodium-dev libiberty-dev)

build_packages=(
	build-essential pkgconf git "${tool_libraries[@]}"
	g++-aarch64-linux-gnu "${tool_libraries[@]/%/:arm64}"
	gcc-12 gcc-12-aarch64-linux-gnu
	clang libclang-rt-dev llvm lld mold binutils-gold
	binutils-gold-aarch64-linux-gnu musl-dev musl-dev:arm64
	rustc libstd-rust-dev:arm64 golang-go
	qemu-system-x86 qemu-system-arm qemu-user e2fsprogs cpio kmod
	xz-utils zstd openssl sqlite3 elfutils jq python3 python3-docutils
	clang-format sparse shellcheck mypy mandoc libdevel-nytprof-perl
	bc bison flex pahole libssl-dev
	debhelper dh-dkms dkms lintian rpm
)

guest_packages=(
	base-files base-passwd bash dash coreutils diffutils findutils grep sed
	mawk tar util-linux mount procps kmod busybox-static libc-bin jq
	linux-perf bpftrace libbpf-tools elfutils strace
	python3 perl-base sqlite3 xz-utils zstd gzip openssl musl
	libjson-c5 libseccomp2 libbpf1 libsodium23 libunwind8 crun fuse-overlayfs
)

# Programs whose code is not all plain compiler output.
wide_packages=(
	libopenblas-pthread-dev libjpeg62-turbo-dev libjpeg-turbo-progs libffi-dev
	flac lame x264 opus-tools webp gnupg redis-server redis-tools
	gcc nodejs ocaml ripgrep fzf
)

# Runtimes that generate code.
runtime_packages=(
	openjdk-21-jdk-headless openjdk-25-jdk-headless
	pypy3 luajit erlang-base php-cli nodejs
)

# What our packages depend on, and a kernel that has few modules to index.
systemd_packages=(
	systemd-sysv udev kmod dkms linux-image-cloud-amd64 linux-headers-cloud-amd64
	initramfs-tools pahole gcc-for-host linux-perf procps jq xz-utils python3-minimal
	libjson-c5 libseccomp2 libsodium23
)

# What "make demo HOST=1" needs, besides the kernel's headers.
demo_packages=(
	build-essential libelf-dev libdw-dev libjson-c-dev libseccomp-dev libsodium-dev
	libiberty-dev linux-perf kmod python3 sqlite3 xz-utils zstd openssl libdevel-nytprof-perl
)

# What boots a machine with Secure Boot, and what its owner needs to enrol a key.
firmware_packages=(ovmf shim-signed shim-helpers-amd64-signed grub-efi-amd64-signed)
enrolment_packages=(mokutil libefivar1t64 libkeyutils1 openssl)

bochs_packages=(bochs bochs-term bochsbios vgabios isolinux syslinux-common xorriso)

# Debian 11's compilers, for its kernel.
gcc_packages=(
	gcc-10 cpp-10 libgcc-10-dev
	gcc-10-aarch64-linux-gnu cpp-10-aarch64-linux-gnu libgcc-10-dev-arm64-cross
)

binutils_packages=(binutils-x86-64-linux-gnu binutils-aarch64-linux-gnu)

# Kernel name: suite and flavour, where @ stands for Debian's architecture.
declare -A kernels=(
	[5.10]="bullseye @"
	[6.1]="bookworm @"
	[6.12]="trixie @"
	[6.12-rt]="trixie rt-@"
	[6.12-16k]="trixie @-16k"
	[newest]="trixie-backports @"
)
