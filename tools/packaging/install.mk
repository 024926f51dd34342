# SPDX-License-Identifier: GPL-2.0-only
# Installing, and making packages. Included by the top Makefile.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
SBINDIR ?= $(PREFIX)/sbin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
MODULEDIR ?= /lib/modules/$(release)/updates

package := sframe-unwind-$(VERSION)
here := tools/packaging
completions := $(PREFIX)/share/bash-completion/completions
pages := $(wildcard Documentation/man/*.[1-8])
jit_functions := $(shell sed -n 's/^\t\(sfu_jit_.*\);/\1/p' tools/libsframe-unwind/symbols.map)
release = $(shell sed -n 's/.*UTS_RELEASE "\(.*\)"/\1/p' \
	'$(KDIR)/include/generated/utsrelease.h' 2>/dev/null)
module_sources = Kbuild dkms.conf \
	$(wildcard src/*/*.[ch] src/*/*/*.[ch] src/*/*.mk src/*/*.sh include/*/*.h)

# Each list is written once, and read with one of these two meanings.
install-%: copy = install -D -m $(1) $(2) '$(DESTDIR)$(3)'
install-%: link = ln -sf $(1) '$(DESTDIR)$(2)'
uninstall: copy = rm -f '$(DESTDIR)$(3)'
uninstall: link = rm -f '$(DESTDIR)$(2)'

define newline


endef

define tool_files
$(call copy,755,$(OUT)/sframectl,$(BINDIR)/sframectl)
$(call copy,755,$(OUT)/sframed,$(SBINDIR)/sframed)
$(call copy,755,$(shared_library),$(LIBDIR)/$(notdir $(shared_library)))
$(call link,$(notdir $(shared_library)),$(LIBDIR)/$(soname))
$(call link,$(soname),$(LIBDIR)/$(library_name))
$(call copy,644,include/sframe-unwind.h,$(INCLUDEDIR)/sframe-unwind.h)
$(call copy,644,include/uapi/sframe_unwind.h,$(INCLUDEDIR)/linux/sframe_unwind.h)
$(call copy,644,$(here)/60-sframe-unwind.rules,$(PREFIX)/lib/udev/rules.d/60-sframe-unwind.rules)
$(call copy,644,$(here)/completion.sh,$(completions)/sframectl)
$(call link,sframectl,$(completions)/sframed)
$(foreach page,$(pages),$(call copy,644,$(page),$(MANDIR)/man$(subst .,,$(suffix $(page)))/$(notdir $(page)))$(newline))
$(foreach name,$(filter-out sfu_jit_create,$(jit_functions)),$(call link,sfu_jit_create.3,$(MANDIR)/man3/$(name).3)$(newline))
$(call fill,tools/libsframe-unwind/sframe-unwind.pc.in,$(LIBDIR)/pkgconfig/sframe-unwind.pc)
$(call fill,$(here)/sframed.service.in,$(PREFIX)/lib/systemd/system/sframed.service)
endef

install-%: fill = sed $(foreach name,VERSION SBINDIR LIBDIR INCLUDEDIR,-e 's|@$(name)@|$($(name))|') \
	$(1) | install -D -m 644 /dev/stdin '$(DESTDIR)$(2)'
uninstall: fill = rm -f '$(DESTDIR)$(2)'

boot_file = $(call copy,644,$(here)/modules-load.conf,$(PREFIX)/lib/modules-load.d/sframe-unwind.conf)
module_file = $(call copy,644,sframe_unwind.ko,$(MODULEDIR)/sframe_unwind.ko)
on_this_machine = $(if $(DESTDIR),:,test "$$(id -u)" != 0 || )

.PHONY: install install-tools install-module install-dkms uninstall dist deb
install: install-tools
	@if test -e sframe_unwind.ko; then $(MAKE) --no-print-directory install-module; \
	else echo "The module was not built, so it is not installed; see 'make help'."; fi

install-tools: tools
	$(Q)$(tool_files)
	$(Q)$(on_this_machine) ldconfig

install-module: module
	$(Q)$(module_file)
	$(Q)$(boot_file)
	$(Q)$(on_this_machine) depmod $(release)

install-dkms:
	$(Q)$(foreach file,$(module_sources),\
		$(call copy,644,$(file),$(PREFIX)/src/$(package)/$(file))$(newline))
	$(Q)$(boot_file)

uninstall:
	$(Q)$(tool_files)
	$(Q)$(boot_file)
	$(Q)rm -rf '$(DESTDIR)$(PREFIX)/src/$(package)'
	$(Q)$(if $(release),$(module_file))
	$(Q)$(if $(release),$(on_this_machine) depmod $(release))

dist:
	@mkdir -p build
	tar -cf build/$(package).tar.xz --xz --sort=name --owner=0 --group=0 \
		--numeric-owner --transform='s,^,$(package)/,S' \
		$(addprefix --exclude=,'*.o' '.*.cmd' '.*.d' __pycache__) \
		.ci .clang-format .gitignore Documentation Kbuild LICENSE Makefile \
		README.md dkms.conf examples include ruff.toml selftests src tools

deb: dist
	rm -rf build/deb
	mkdir build/deb
	tar -xf build/$(package).tar.xz -C build/deb
	cd build/deb/$(package) && mv $(here)/debian . && \
		env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --no-sign
	rm -r build/deb/$(package)
	@ls build/deb/*.deb
