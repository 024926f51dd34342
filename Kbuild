# SPDX-License-Identifier: GPL-2.0-only
include $(src)/src/compat/features.mk

obj-m := sframe_unwind.o

sframe_unwind-y := \
	$(addprefix src/core/, arch.o elf.o end.o error.o guess.o \
		row.o sframe.o step.o table.o user_sframe.o walk.o) \
	$(addprefix src/compat/, hook.o symbols.o) \
	$(addprefix src/module/, budget.o control.o defer.o demand.o env.o errand.o \
		file.o jit.o job.o load.o main.o map.o memo.o native.o output.o \
		redirect.o request.o sample.o self.o space.o stats.o text.o track.o wait.o)

ccflags-y := -I$(src)/include -I$(src)/src -I$(src)/src/module \
	$(sfu_features) -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'

# The module runs inside ftrace's handlers, so it must not call them itself.
ccflags-remove-y := $(CC_FLAGS_FTRACE)
