# SPDX-License-Identifier: GPL-2.0-only
# The module's own rules are in Kbuild; "make help" lists the targets.

KDIR ?= /lib/modules/$(shell uname -r)/build

Q := $(if $(V),,@)
say := $(if $(V),@:,@printf '  %-4s %s\n')

.PHONY: all module clean help
all: module tools

module:
	@test -e '$(KDIR)/Makefile' || { echo >&2 \
		"no kernel headers in $(KDIR); install them, or set KDIR"; exit 1; }
	$(MAKE) -C '$(KDIR)' M='$(CURDIR)' modules

include tools/tools.mk
include tools/packaging/install.mk

# These run in a Debian root of their own, which the first one sets up.
suites := test test-all test-matrix test-steps test-wide test-runtimes test-debug \
	test-packages stress fuzz coverage lint format bench survey demo
.PHONY: $(suites)
$(suites):
	@HOST='$(if $(filter command line,$(origin HOST)),$(HOST))' \
		selftests/run.sh $@ '$(ONLY)'

clean:
	rm -rf build .tmp_* .*.cmd .*.o *.o *.ko *.mod *.mod.c Module.symvers \
		modules.order sfu_features.h
	find src \( -name '*.o' -o -name '.*.cmd' \) -delete

help:
	@echo 'all             the module and the tools'
	@echo 'module          sframe_unwind.ko, for KDIR (and ARCH, CROSS_COMPILE)'
	@echo 'tools           sframectl, sframed and the library, into build/'
	@echo 'install         the tools, and the module if it is built (DESTDIR, PREFIX)'
	@echo '                install-tools, install-module, install-dkms: each alone'
	@echo 'uninstall       all of those'
	@echo 'dist, deb       a tarball in build/; packages in build/deb/'
	@echo 'demo            profile in a guest, without and with the module'
	@echo '                (HOST=1: on the running kernel instead)'
	@echo 'test            linters, native tests and the quicker guest tests (ONLY=pattern)'
	@echo 'test-all        those, the slower guest tests, and compatibility with the release'
	@echo 'test-matrix     the guest tests on every supported kernel'
	@echo 'test-steps      the long per-instruction test'
	@echo 'test-wide       codecs, runtimes and hand-written assembly'
	@echo 'test-runtimes   Java and the other runtimes that generate code'
	@echo 'test-debug      the guest tests and stress on kernels with KASAN and lockdep'
	@echo 'test-packages   packages, and their life in a guest with systemd and Secure Boot'
	@echo 'stress, fuzz    each for SFU_MINUTES (30)'
	@echo 'coverage        the lines that fuzzing has reached'
	@echo 'bench           benchmarks, also into build/bench.json'
	@echo 'survey          how much of a Debian root gets no rule; also build/survey.json'
	@echo 'lint, format    check or reformat the source'
