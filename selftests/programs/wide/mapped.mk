# SPDX-License-Identifier: GPL-2.0-only
# For wide/mapped.sh: libraries in archives, and small libraries in each layout.

mapped := $(programs)/mapped
small_libraries := $(addprefix $(mapped)/small/,bfd.so gold.so lld.so mold.so packed.so)
wide_fixtures += $(small_libraries) \
	$(addprefix $(mapped)/,from_archive remap pack.py other.so)

small_library = $(CC) $(flags) $(linkers) -shared -fPIC -nostdlib \
	-Wl,-e,plugin_entry -o $@ $<

$(mapped)/small/%.so: $(from)/wide/small_library.c | $(OUT)/linkers
	@mkdir -p $(@D)
	$(small_library) -DFRAME_SIZE=200 -fuse-ld=$*

# Its headers, code and data all lie in the file's first page.
$(mapped)/small/packed.so: $(from)/wide/small_library.c | $(OUT)/linkers
	@mkdir -p $(@D)
	$(small_library) -DFRAME_SIZE=200 \
		-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=4096

$(mapped)/other.so: $(from)/wide/small_library.c | $(OUT)/linkers
	@mkdir -p $(@D)
	$(small_library) -DFRAME_SIZE=232

$(mapped)/from_archive $(mapped)/remap: $(mapped)/%: $(from)/wide/%.c
	@mkdir -p $(@D)
	$(CC) $(flags) -o $@ $<

$(mapped)/pack.py: $(from)/wide/pack.py
	install -D $< $@

ifeq ($(ARCH),arm64)
wide_fixtures += $(mapped)/detour-bfd.so $(mapped)/detour-lld.so
$(mapped)/detour-%.so: $(from)/wide/detour.S | $(OUT)/linkers
	@mkdir -p $(@D)
	$(CC) $(linkers) -shared -fuse-ld=$* -Wl,--fix-cortex-a53-843419 -o $@ $<
	$(CROSS_COMPILE)objdump --disassemble=plugin_entry $@ | grep -qP '\tb\t'
endif
