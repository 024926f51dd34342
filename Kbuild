# SPDX-License-Identifier: GPL-2.0-only
include $(src)/src/compat/features.mk

obj-m := sframe_unwind.o

sframe_unwind-y := \
	$(addprefix src/core/, arch.o code.o elf.o end.o error.o guess.o \
		row.o sframe.o step.o table.o user_sframe.o walk.o) \
	$(addprefix src/compat/, hook.o symbols.o) \
	$(addprefix src/module/base/, counters.o features.o params.o progress.o \
		task_callback.o workqueue.o) \
	$(addprefix src/module/table/, aging.o binary.o build.o daemon.o fetch.o \
		own_sframe.o pin.o read_pool.o resident.o state.o) \
	$(addprefix src/module/process/, code_map.o jit.o mm_hooks.o process.o \
		rescan.o table_wait.o text_copy.o update.o) \
	$(addprefix src/module/unwind/, env.o rule_cache.o unwind.o) \
	$(addprefix src/module/perf/, deferred.o output.o) \
	$(addprefix src/module/top/, activation.o control_dev.o main.o report.o \
		self_dev.o stack_hooks.o)

# The last directory is for <sfu_env.h>, which the walker in src/core includes.
ccflags-y := -I$(src)/include -I$(src)/src -I$(src)/src/module \
	-I$(src)/src/module/unwind \
	$(sfu_features) -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'

# The module runs inside ftrace's handlers, so it must not call them itself.
ccflags-remove-y := $(CC_FLAGS_FTRACE)
