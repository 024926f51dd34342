# SPDX-License-Identifier: GPL-2.0-only
# The programs whose stacks the tests take. None has frame pointers unless its
# name says so.

from := selftests/programs
flags := -O2 -D_GNU_SOURCE -fomit-frame-pointer -fstack-clash-protection \
	-Wall -Wno-attributes -Werror
objcopy := $(CROSS_COMPILE)objcopy
strip_sections := llvm-objcopy --strip-sections
clang := clang --target=$(triple) -Wno-unknown-attributes
musl := /usr/lib/$(subst gnu,musl,$(triple))
# GCC finds a cross linker only under its own prefix, so show it the others.
linkers := -B$(OUT)/linkers

ifeq ($(ARCH),arm64)
tls_descriptors := -mtls-dialect=desc
landing_pads := -mbranch-protection=standard -Wl,-z,force-bti
else
tls_descriptors := -mtls-dialect=gnu2
landing_pads := -fcf-protection=full -Wl,-z,ibtplt
endif

# fixture NAME, PREREQUISITES, COMMAND
define fixture_rule
fixtures += $(programs)/$(1)
$(programs)/$(1): $(2) $(from)/marks.h | $(OUT)/linkers
	@mkdir -p $$(@D)
	$(3)
endef
fixture = $(eval $(call fixture_rule,$(1),$(2),$(3)))
# compiled NAME, SOURCE, FLAGS[, COMMAND TO RUN ON THE RESULT]
compiled = $(call fixture,$(1),$(from)/$(2),\
	$(CC) $(flags) $(linkers) -o $$@ $$< $(3) $(if $(4),&& $(4) $$@))

, := ,
$(OUT)/linkers:
	mkdir -p $@
	ln -sf /usr/bin/ld.lld /usr/bin/ld.mold $@

frames_sources := $(from)/frames.c $(from)/frames_$(ARCH).S \
	$(programs)/libplugin.so
frames_flags := $(flags) -Wl,-z,lazy -L$(programs) -lplugin \
	-Wl,--disable-new-dtags,-rpath,\$$$$ORIGIN
frames = $(call fixture,$(1),$(frames_sources),\
	$(2) -o $$@ $(wordlist 1,2,$(frames_sources)) $(frames_flags))
$(call frames,frames,$(CC))
$(call frames,frames-clang,$(clang))
$(call fixture,frames-fp,$(frames_sources),\
	$(CC) -o $$@ $(wordlist 1,2,$(frames_sources)) $(frames_flags) \
	-fno-omit-frame-pointer)
ifeq ($(ARCH),arm64)
$(call compiled,chain-signed,chain.c,-mbranch-protection=pac-ret)
$(call frames,frames-key-a,$(CC) -mbranch-protection=pac-ret+leaf)
$(call frames,frames-key-b,$(CC) -mbranch-protection=pac-ret+leaf+b-key)
endif

# The size of a file decides which of its functions are checked against their code.
assembly = $(call fixture,assembly/$(1),$(from)/assembly.c $(from)/assembly_$(ARCH).S,\
	$(CC) $(flags) $(2) -o $$@ $(from)/assembly.c $(from)/assembly_$(ARCH).S)
$(call assembly,small,-DFILLER=16)
$(call assembly,medium,-DFILLER=200000)
$(call assembly,large,-DFILLER=9000000)
ifeq ($(ARCH),arm64)
$(call assembly,small-right,-DFILLER=16 -DRIGHT_CFI)
$(call assembly,medium-right,-DFILLER=200000 -DRIGHT_CFI)
endif

$(call fixture,throw,$(from)/throw.cc,$(CROSS_COMPILE)g++ $(flags) -o $$@ $$<)
$(call fixture,rust,$(from)/rust.rs,rustc -O -C strip=debuginfo \
	--target $(subst -linux,-unknown-linux,$(triple)) -C linker=$(CC) -o $$@ $$<)

library := -shared -fPIC -Wl,-z,lazy
$(call compiled,libplugin.so,plugin.c,$(library))
$(call compiled,libtls.so,plugin.c,$(library) $(tls_descriptors) -Wl$(,)-Bsymbolic)

lazy := -Wl,-z,lazy -fno-builtin
$(foreach linker,bfd gold lld mold,\
	$(call compiled,linked/$(linker),small.c,$(lazy) -fuse-ld=$(linker))\
	$(call compiled,linked/$(linker)-static,small.c,-static -fuse-ld=$(linker))\
	$(call compiled,linked/$(linker)-no-sections,small.c,\
		$(lazy) -fuse-ld=$(linker),$(strip_sections)))
$(foreach linker,bfd lld,\
	$(call compiled,linked/$(linker)-landing-pads,small.c,\
		$(lazy) $(if $(filter lld-x86_64,$(linker)-$(ARCH)),\
			-fcf-protection=full -Wl$(,)-z$(,)force-ibt$(,)--no-warnings,\
			$(landing_pads)) -fuse-ld=$(linker)))
$(call compiled,linked/bind-now,small.c,-fno-builtin -Wl$(,)-z$(,)now)
$(call compiled,linked/no-pie,small.c,$(lazy) -fno-pie -no-pie)
$(call compiled,linked/static-pie,small.c,-static-pie)
$(call compiled,linked/static-no-sections,small.c,-static,$(strip_sections))
$(call compiled,linked/pages-4k,small.c,$(lazy) -Wl$(,)-z$(,)max-page-size=4096)
$(call compiled,linked/pages-64k,small.c,$(lazy) -Wl$(,)-z$(,)max-page-size=65536)
$(call compiled,linked/no-eh-frame-hdr,small.c,$(lazy) -Wl$(,)--no-eh-frame-hdr)
$(call compiled,linked/segments,small.c,$(lazy) \
	'-DFAR=__attribute__((section(".far")))' \
	-Wl$(,)--section-start=.far=0x4000000)

musl_flags := -nostdinc -isystem $(subst /lib/,/include/,$(musl)) -nostdlib \
	$(musl)/crti.o -L$(musl)
$(call compiled,linked/musl-static,small.c,-static $(musl)/crt1.o $(musl_flags) \
	-lc -lgcc $(musl)/crtn.o)
$(call compiled,linked/musl,small.c,$(musl)/Scrt1.o $(musl_flags) -lc -lgcc \
	$(musl)/crtn.o -Wl$(,)-dynamic-linker=/lib/ld-musl-$(word 1,$(subst -, ,$(triple))).so.1)

gsframe := -Wa,--gsframe
$(call compiled,chain,chain.c)
$(call compiled,chain-static,chain.c,-static -Wl$(,)--no-warnings)
$(call compiled,chain-sframe,chain.c,$(gsframe))
$(call compiled,chain-fp,chain.c,$(gsframe) -fno-omit-frame-pointer)
$(call compiled,libplugin-sframe.so,plugin.c,$(library) $(gsframe))
$(foreach how,truncated empty zeros counts unsorted overlapping,\
	$(call fixture,damaged/$(how),$(programs)/chain-fp $(from)/damage.py,\
		python3 $(from)/damage.py $(how) $$< $$@))
$(call fixture,chain32,$(from)/chain32.c,\
	clang --target=$(if $(filter arm64,$(ARCH)),armv7-linux-gnueabihf,i386-linux-gnu) \
	-O1 -fno-omit-frame-pointer -nostdlib -static -fuse-ld=lld -o $$@ $$<)

# Native tables that must not be taken at their word.
$(call compiled,small-sframe,small.c,$(lazy) $(gsframe))
$(call fixture,native/wrong,$(programs)/small-sframe $(from)/damage.py,\
	python3 $(from)/damage.py wrong $$< $$@)
$(call fixture,native/partial,$(from)/small.c $(from)/plugin.c,\
	$(CC) $(flags) $(gsframe) -c -o $(OUT)/partial.o $(from)/plugin.c && \
	$(CC) $(flags) $(lazy) -o $$@ $$< $(OUT)/partial.o)
$(call compiled,native/oversized,small.c,$(lazy) $(gsframe) $(from)/plugin.c)
$(call compiled,native/concatenated,small.c,\
	$(lazy) $(gsframe) $(from)/plugin.c -fuse-ld=gold)

plain := $(library) -DSELF_CONTAINED
debug_only := $(plain) -g -fno-asynchronous-unwind-tables -fno-unwind-tables
$(call compiled,files,files.c)
$(call compiled,libplain.so,plugin.c,$(plain))
$(call compiled,libother.so,plugin.c,$(plain) -DFRAME_SIZE=232)
$(call compiled,debug/plain.so,plugin.c,$(debug_only))
$(call compiled,debug/zlib.so,plugin.c,$(debug_only) -gz=zlib)
$(call compiled,debug/zlib-gnu.so,plugin.c,$(debug_only) -gz=zlib-gnu)
$(call compiled,debug/zstd.so,plugin.c,$(debug_only),\
	$(objcopy) --compress-debug-sections=zstd)
split_debug = $(objcopy) --only-keep-debug $$@ $$@.debug && \
	$(objcopy) --strip-all --add-gnu-debuglink=$$@.debug
$(call compiled,debug/linked.so,plugin.c,$(debug_only),$(split_debug))
$(call compiled,debug/linked-by-checksum.so,plugin.c,\
	$(debug_only) -Wl$(,)--build-id=none,$(split_debug))
$(call compiled,libhuge.so,huge.S,-shared -nostdlib -DFUNCTIONS=20000)
$(call compiled,libmany-sframe.so,huge.S,-shared -nostdlib -DFUNCTIONS=500 $(gsframe))
$(call compiled,libtenth.so,huge.S,-shared -nostdlib -DFUNCTIONS=2000)

# Two programs that claim one build-id.
claim := -Wl,--build-id=0x0123456789abcdef
$(call compiled,twin-a,chain.c,$(claim))
$(call compiled,twin-b,chain.c,$(claim) -O1 -fstack-protector-all)
# The addresses of twin-a, and another frame.
$(call compiled,twin-wide,chain.c,$(claim) -DMIDDLE_SIZE=2000)

$(foreach name,failed_fork greedy silent storm,$(call compiled,$(name),$(name).c))
$(call compiled,brief,brief.c)
$(call compiled,cold,cold.c,-Wl$(,)-z$(,)now)
$(call fixture,tiny/1000,$(from)/tiny.S,$(CC) -E -o $(OUT)/tiny.s $$< && \
	for n in $$$$(seq 1000); do \
		$(CROSS_COMPILE)as --defsym NUMBER=$$$$n -o $(OUT)/tiny.o $(OUT)/tiny.s && \
		$(CROSS_COMPILE)ld -n -s -z noexecstack -o $$(@D)/$$$$n $(OUT)/tiny.o || exit; \
	done)
go_build := GOCACHE=/cache/go CGO_ENABLED=1 CC=$(CC) GOTOOLCHAIN=local \
	GOARCH=$(subst x86_64,amd64,$(ARCH)) go build -buildvcs=false
$(call fixture,mixed,$(from)/mixed.go,$(go_build) -o $$@ $$<)
$(call compiled,crypto,crypto.c,/cache/guest-$(ARCH)/root/usr/lib/$(triple)/libcrypto.so.3 \
	-Wl$(,)-z$(,)now$(,)--allow-shlib-undefined)
$(foreach words,40 48 56 64,$(call compiled,relay/$(words).so,relay.c $(from)/relay.h,\
	$(library) -nostdlib -fno-stack-protector -DFRAME_WORDS=$(words)))
