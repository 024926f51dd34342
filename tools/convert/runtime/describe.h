/* SPDX-License-Identifier: GPL-2.0-only */
/* Recognises the file of a language runtime, and makes its runtime descriptor. */
#ifndef _RUNTIME_DESCRIBE_H
#define _RUNTIME_DESCRIBE_H

#include "cfi/row_list.h"
#include "description.h"

/* The kind is SFU_RUNTIME_NONE for any other file. */
void describe_runtime(struct image *image, struct description *description);
/* Corrects @list if it is that of LuaJIT's interpreter. */
void fix_up_luajit(struct image *image, const struct description *description,
		   struct row_list *list);

#endif /* _RUNTIME_DESCRIBE_H */
