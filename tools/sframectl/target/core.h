/* SPDX-License-Identifier: GPL-2.0-only */
/* A core dump, as a target. */
#ifndef _TARGET_CORE_H
#define _TARGET_CORE_H

#include "target.h"

struct core {
	struct target target;
	const char *root; /* put before the names of its files */
	int fd;
	u64 size, expected_size;
	u64 vdso;
	VECTOR(Elf64_Phdr) segments; /* in order */
};

/* A @path of "-" is standard input. Call core_close() even if this fails. */
bool core_open(struct core *core, const char *path, const char *root,
	       struct error_message *message);
void core_close(struct core *core);

#endif /* _TARGET_CORE_H */
