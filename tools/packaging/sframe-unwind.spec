Name:           sframe-unwind
Version:        0.1.0
Release:        1%{?dist}
Summary:        Tools for whole user stacks without frame pointers
License:        GPL-2.0-only
Source0:        %{name}-%{version}.tar.xz
ExclusiveArch:  x86_64 aarch64
BuildRequires:  gcc make elfutils-devel json-c-devel libseccomp-devel
BuildRequires:  binutils-devel libsodium-devel zlib-devel
Recommends:     %{name}-dkms = %{version}-%{release}

%description
sframed turns each program's .eh_frame into SFrame for the sframe_unwind kernel
module. sframectl inspects the module, processes and core dumps.

%package dkms
Summary:        Kernel module that unwinds user stacks with SFrame
BuildArch:      noarch
Requires:       dkms
Requires(posttrans): dkms
Requires(preun): dkms
Recommends:     %{name} = %{version}-%{release}

%description dkms
Gives perf, BPF and ftrace whole user stacks for programs that were built without
frame pointers.

%package libs
Summary:        Backtraces and JIT registration through sframe_unwind
License:        GPL-2.0-only OR MIT

%description libs
Lets a program unwind itself in a signal handler, and a JIT describe its code.

%package devel
Summary:        Development files for libsframe-unwind
License:        GPL-2.0-only OR MIT
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description devel
The headers, manual pages and examples of libsframe-unwind.

%prep
%setup -q

%build
%make_build tools

%install
make install-tools install-dkms DESTDIR=%{buildroot} PREFIX=%{_prefix} \
    SBINDIR=%{_sbindir} LIBDIR=%{_libdir} MANDIR=%{_mandir}

%post
if [ -e /dev/sframe_unwind ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload && udevadm control --reload &&
        udevadm trigger /dev/sframe_unwind && systemctl restart sframed.service
fi || :

%preun
if [ "$1" = 0 ]; then
    systemctl stop sframed.service 2>/dev/null || :
    rm -rf /var/cache/sframe-unwind
fi

%posttrans dkms
dkms install %{name}/%{version} || :

%preun dkms
dkms remove %{name}/%{version} --all || :

%files
%license LICENSE
%doc README.md Documentation/*.rst Documentation/*.svg examples/alerts.yml
%{_bindir}/sframectl
%{_sbindir}/sframed
%{_prefix}/lib/systemd/system/sframed.service
%{_prefix}/lib/udev/rules.d/60-sframe-unwind.rules
%{_datadir}/bash-completion/completions/sframe*
%{_mandir}/man8/*

%files dkms
%license LICENSE
%{_prefix}/src/%{name}-%{version}
%{_prefix}/lib/modules-load.d/sframe-unwind.conf

%files libs
%license LICENSE
%{_libdir}/libsframe-unwind.so.1*

%files devel
%doc examples
%{_includedir}/sframe-unwind.h
%{_includedir}/linux/sframe_unwind.h
%{_libdir}/libsframe-unwind.so
%{_libdir}/pkgconfig/sframe-unwind.pc
%{_mandir}/man3/*
