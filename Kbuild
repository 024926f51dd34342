# SPDX-License-Identifier: GPL-2.0-only
include $(src)/src/compat/features.mk

obj-m := sframe_unwind.o

sfu_sources := $(wildcard $(addprefix $(src)/src/,core/*.c compat/*.c module/*/*.c))
# SFU_NO_RUNTIMES=1 leaves out the stepping through code that runtimes generate.
ifeq ($(SFU_NO_RUNTIMES),1)
ccflags-y += -DSFU_NO_RUNTIMES
else
sfu_sources += $(wildcard $(src)/src/core/runtime/*.c)
endif
sframe_unwind-y := $(patsubst $(src)/%.c,%.o,$(sort $(sfu_sources)))
$(addprefix $(obj)/,$(sframe_unwind-y)): $(sfu_features)

# The last directory is for <sfu_env.h>, which the walker in src/core includes.
ccflags-y += -I$(src)/include -I$(src)/src -I$(src)/src/module \
	-I$(src)/src/module/unwind \
	-D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'

# The module runs inside ftrace's handlers, so it must not call them itself.
ccflags-remove-y := $(CC_FLAGS_FTRACE)
CFLAGS_src/compat/placeholder.o := $(CC_FLAGS_FTRACE)
