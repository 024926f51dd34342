# SPDX-License-Identifier: GPL-2.0-only
# What the target kernel has. Stable and enterprise kernels backport interfaces,
# so its headers and exports are asked, never its version.

sfu_need = $(if $(strip $(foreach option,$(1),$($(option)))),,\
	$(error sframe_unwind needs $(strip $(or $(2),$(1)))))

# "make clean" reads this file without the configuration.
ifdef CONFIG_MODULES
$(call sfu_need,CONFIG_X86_64 CONFIG_ARM64,an x86-64 or arm64 kernel)
$(if $(CONFIG_CPU_BIG_ENDIAN),$(error sframe_unwind needs a little-endian kernel))
$(call sfu_need,CONFIG_DYNAMIC_FTRACE_WITH_ARGS CONFIG_DYNAMIC_FTRACE_WITH_REGS,\
	CONFIG_DYNAMIC_FTRACE_WITH_ARGS or _WITH_REGS)
$(call sfu_need,CONFIG_PERF_EVENTS)
$(call sfu_need,CONFIG_KPROBES)
$(call sfu_need,CONFIG_UPROBES)
endif

sfu_has = $(shell grep -qsE '$(2)' $(addprefix $(srctree)/,$(3)) && echo -D$(1))
sfu_arch_include := arch/$(SRCARCH)/include/asm

sfu_features := \
	$(call sfu_has,SFU_HAVE_FTRACE_REGS_API,ftrace_regs_get_argument,\
		include/linux/ftrace.h include/linux/ftrace_regs.h \
		$(sfu_arch_include)/ftrace.h) \
	$(call sfu_has,SFU_HAVE_PREPARE_HEADER,perf_prepare_header,\
		include/linux/perf_event.h) \
	$(call sfu_has,SFU_HAVE_HRTIMER_SETUP,void hrtimer_setup\b,\
		include/linux/hrtimer.h) \
	$(call sfu_has,SFU_HAVE_GET_CTIME,inode_get_ctime\b,include/linux/fs.h) \
	$(call sfu_has,SFU_HAVE_GET_MTIME,inode_get_mtime\b,include/linux/fs.h) \
	$(call sfu_has,SFU_HAVE_UNWIND_USER,struct unwind_stacktrace,\
		include/linux/unwind_user_types.h) \
	$(call sfu_has,SFU_HAVE_NMI_TASK_WORK,TWA_NMI_CURRENT,include/linux/task_work.h) \
	$(call sfu_has,SFU_HAVE_AUPROBE,\*auprobe;,include/linux/uprobes.h) \
	$(call sfu_has,SFU_HAVE_USER_WORKER,PF_USER_WORKER,include/linux/sched.h)

# SFU_MAINLINE_EXPORTS=1 builds as for a kernel without Debian's extra exports.
ifeq ($(SFU_MAINLINE_EXPORTS),)
sfu_features += $(shell grep -qsw task_work_add $(objtree)/Module.symvers && \
	echo -DSFU_HAVE_TASK_WORK_ADD)
endif
