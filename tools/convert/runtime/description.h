/* SPDX-License-Identifier: GPL-2.0-only */
/* What the converter has found out about a runtime. */
#ifndef _RUNTIME_DESCRIPTION_H
#define _RUNTIME_DESCRIPTION_H

#include <sfu/names.h>
#include <sfu/runtime.h>

#include "elf/dynamic.h"

struct description {
	const char *name; /* NULL if the file has no runtime that generates code */
	struct sfu_runtime runtime;
	struct sfu_name_descriptor names;
	/* The part of LuaJIT's interpreter that runs on a trace's stack. */
	u64 trace_helpers, trace_helpers_size;
	struct error_message refusal; /* with SFU_RUNTIME_REFUSED */
};

/* An address of the file, in the form that a descriptor has. */
static inline s32 described_address(const struct image *image, u64 address)
{
	return address - image->layout.code[0].address +
	       image->layout.code[0].offset;
}

/* @symbol is the export that has identified the file. False if they refuse it. */
bool describe_hotspot(struct image *image, u64 symbol,
		      struct description *description);
bool describe_luajit(struct image *image, u64 symbol,
		     struct description *description);
bool describe_erlang(struct image *image, u64 symbol,
		     struct description *description);
/* Does nothing unless the file has a CPython whose layout is known. */
void describe_python(struct image *image, struct description *description);

#endif /* _RUNTIME_DESCRIPTION_H */
