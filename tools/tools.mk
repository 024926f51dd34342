# SPDX-License-Identifier: GPL-2.0-only
# Builds the tools and the library into $(OUT). Included by the top Makefile.

VERSION := $(shell sed -n 's/.*SFU_VERSION "\(.*\)"/\1/p' include/sfu/version.h)

ifeq ($(origin CC),default)
CC := $(CROSS_COMPILE)gcc
endif
CFLAGS ?= -O2 -g
OUT ?= build/$(shell $(CC) -dumpmachine 2>/dev/null)
OUT := $(OUT)

tool_cflags = -std=gnu11 -D_GNU_SOURCE -Iinclude -Itools -Itools/common -Wall \
	-Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Wshadow \
	-Wmissing-prototypes $(if $(WERROR),-Werror) -fstack-protector-strong \
	-MMD -MP $(CPPFLAGS) $(CFLAGS) $(file_cflags)

objects_of = $(patsubst %.c,$(OUT)/%.o,$(wildcard $(1)))
core_objects := $(call objects_of,$(patsubst %,src/core/%.c,\
	arch elf error row sframe table runtime/x86_insn))
walker_objects := $(call objects_of,$(patsubst %,src/core/%.c,\
	code end guess step user_sframe walk)) \
	$(filter-out $(core_objects),$(call objects_of,src/core/runtime/*.c))
converter_objects := $(core_objects) $(OUT)/tools/common/util.o \
	$(call objects_of,$(patsubst %,tools/%/*.c,\
	elf cfi sframe convert convert/analysis convert/runtime))
converter_libraries := -lelf -lz
tools := $(OUT)/sframectl $(OUT)/sframed

# Every file in these folders, and each header that they include, is also under
# the MIT licence.
library_folders := tools/cfi tools/sframe tools/libsframe-unwind
library_sources := $(wildcard $(addsuffix /*.c,$(library_folders)))
library_name := libsframe-unwind.so
soname := $(library_name).1
shared_library := $(OUT)/$(soname).0.0

define compile
@mkdir -p $(@D)
$(say) CC $@
$(Q)$(CC) $(tool_cflags) -c -o $@ $<
endef

$(OUT)/%.o: %.c
	$(compile)

$(OUT)/pic/%.o: file_cflags := -fPIC
$(OUT)/pic/%.o: %.c
	$(compile)

$(OUT)/tools/sframectl/cmd/self_test.o: \
	file_cflags := -fomit-frame-pointer -fno-lto

# Debian keeps demangle.h there, and Fedora in /usr/include.
$(OUT)/tools/sframectl/target/target.o: file_cflags := -idirafter /usr/include/libiberty

$(OUT)/sframectl: libraries := -ljson-c -ldw -liberty -pthread
$(OUT)/sframectl: $(walker_objects) \
	$(call objects_of,tools/sframectl/*.c tools/sframectl/*/*.c \
	tools/common/maps.c tools/common/name_text.c tools/common/ring.c)
# Bound at load, so that each worker need not look its symbols up again.
$(OUT)/sframed: libraries := -lseccomp -lsodium -Wl,-z,now
$(OUT)/sframed: $(call objects_of,tools/sframed/*.c tools/common/name_text.c)
$(tools): $(converter_objects) $(OUT)/tools/common/control.o
	$(say) LD $@
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(libraries) $(converter_libraries)

# Bound at load, so that a signal handler never enters the loader.
$(shared_library): $(patsubst %.c,$(OUT)/pic/%.o,$(library_sources)) \
		tools/libsframe-unwind/symbols.map
	$(say) LD $@
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $(filter %.o,$^) -pthread \
		-Wl,-soname,$(soname),-z,now,-z,defs,--version-script,$(lastword $^)

.PHONY: tools
tools: $(tools) $(shared_library)

-include $(shell find $(OUT) -name '*.d' 2>/dev/null)
