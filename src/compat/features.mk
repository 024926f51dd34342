# SPDX-License-Identifier: GPL-2.0-only
# What the target kernel has. Stable and enterprise kernels backport interfaces,
# so the compiler and the list of exports are asked, never the version.

sfu_need = $(if $(strip $(foreach option,$(1),$($(option)))),,\
	$(error sframe_unwind needs $(strip $(or $(2),$(1)))))
sfu_refuse = $(if $($(1)),$(error sframe_unwind cannot hook a kernel with $(1)))

# "make clean" reads this file without the configuration.
ifdef CONFIG_MODULES
$(call sfu_need,CONFIG_X86_64 CONFIG_ARM64,an x86-64 or arm64 kernel)
$(if $(CONFIG_CPU_BIG_ENDIAN),$(error sframe_unwind needs a little-endian kernel))
$(call sfu_need,CONFIG_DYNAMIC_FTRACE_WITH_ARGS CONFIG_DYNAMIC_FTRACE_WITH_REGS,\
	CONFIG_DYNAMIC_FTRACE_WITH_ARGS or _WITH_REGS)
$(call sfu_need,CONFIG_PERF_EVENTS)
$(call sfu_need,CONFIG_KPROBES)
$(call sfu_need,CONFIG_UPROBES)
$(call sfu_need,CONFIG_SYSFS)
# These inline across files, yet keep the function that nobody calls any more. A
# hook on it would attach and never fire. ThinLTO inlines only the smallest
# functions, unless a profile tells it otherwise.
$(call sfu_refuse,CONFIG_LTO_CLANG_FULL)
$(call sfu_refuse,CONFIG_LTO_GCC)
$(if $(CONFIG_LTO_CLANG_THIN),$(call sfu_refuse,CONFIG_AUTOFDO_CLANG))
# Before kCFI (6.1), a function pointer had to point into a jump table.
$(if $(filter -fsanitize=cfi,$(KBUILD_CFLAGS)),$(call sfu_refuse,CONFIG_CFI_CLANG))
endif

sfu_compat := $(dir $(lastword $(MAKEFILE_LIST)))
sfu_features := $(obj)/sfu_features.h

# Without the optional warnings, so that W=1 does not change the answers.
# SFU_MAINLINE_EXPORTS=1 builds as for a kernel without Debian's extra exports.
sfu_probe_flags = $(NOSTDINC_FLAGS) $(LINUXINCLUDE) $(filter-out -W%,$(KBUILD_CPPFLAGS)) \
	$(filter-out -W%,$(KBUILD_CFLAGS)) $(filter -Wno-%,$(KBUILD_CFLAGS)) \
	-Werror=implicit-function-declaration $(KBUILD_CFLAGS_MODULE) \
	-include $(srctree)/include/linux/compiler_types.h \
	$(if $(SFU_MAINLINE_EXPORTS),-DSFU_MAINLINE_EXPORTS)

quiet_cmd_sfu_features = PROBE   $@
      cmd_sfu_features = $(CONFIG_SHELL) $(sfu_compat)probe.sh $@ \
	$(abspath $(objtree))/Module.symvers $(CC) $(sfu_probe_flags)

$(sfu_features): $(sfu_compat)probe.sh $(objtree)/include/generated/autoconf.h FORCE
	$(call if_changed,sfu_features)

targets += sfu_features.h
# The dialect has been the kernel's own since 5.18.
ccflags-y += -include $(sfu_features) -include $(sfu_compat)backports.h \
	$(if $(filter -std=gnu89,$(KBUILD_CFLAGS)),-std=gnu11)
