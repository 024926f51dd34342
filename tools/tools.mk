# SPDX-License-Identifier: GPL-2.0-only
# Builds the tools into $(OUT). Included by the top Makefile.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
SBINDIR ?= $(PREFIX)/sbin

ifeq ($(origin CC),default)
CC := $(CROSS_COMPILE)gcc
endif
CFLAGS ?= -O2 -g
OUT ?= build/$(shell $(CC) -dumpmachine)
OUT := $(OUT)

tool_cflags = -std=gnu11 -D_GNU_SOURCE -Iinclude -Itools -Wall -Wextra \
	-Wno-unused-parameter -Wno-missing-field-initializers -Wshadow \
	-Wmissing-prototypes $(if $(WERROR),-Werror) -fstack-protector-strong \
	-MMD -MP $(CPPFLAGS) $(CFLAGS)

objects_of = $(patsubst %.c,$(OUT)/%.o,$(wildcard $(1)))
core_objects := $(call objects_of,$(patsubst %,src/core/%.c,\
	arch elf error row sframe table))
converter_objects := $(core_objects) $(OUT)/tools/lib/util.o \
	$(call objects_of,tools/convert/*.c)
converter_libraries := -lelf -lz
tools := $(OUT)/sframectl $(OUT)/sframed

$(OUT)/%.o: %.c
	@mkdir -p $(@D)
	$(say) CC $@
	$(Q)$(CC) $(tool_cflags) -c -o $@ $<

$(OUT)/sframectl: libraries := -ljson-c
$(OUT)/sframectl: $(call objects_of,tools/sframectl/*.c)
$(OUT)/sframed: libraries := -lseccomp
$(OUT)/sframed: $(call objects_of,tools/sframed/*.c)
$(tools): $(converter_objects) $(OUT)/tools/lib/control.o
	$(say) LD $@
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(libraries) $(converter_libraries)

.PHONY: tools install-tools
tools: $(tools)

install-tools: $(tools)
	install -D -m 755 $(OUT)/sframectl '$(DESTDIR)$(BINDIR)/sframectl'
	install -D -m 755 $(OUT)/sframed '$(DESTDIR)$(SBINDIR)/sframed'
	install -D -m 644 include/uapi/sframe_unwind.h \
		'$(DESTDIR)$(PREFIX)/include/sframe_unwind.h'

-include $(shell find $(OUT) -name '*.d' 2>/dev/null)
