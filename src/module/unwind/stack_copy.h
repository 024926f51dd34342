/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A copy of the top of a user stack, with the code map of that moment. Any task can
 * walk it later, whatever has become of the process.
 */
#ifndef _SFU_UNWIND_STACK_COPY_H
#define _SFU_UNWIND_STACK_COPY_H

#include <linux/sizes.h>

#include "process/code_map.h"

#define SFU_MAX_STACK_COPY SZ_32K

struct sfu_stack_copy {
	struct sfu_code_map *map; /* held */
	struct sfu_binary *missed; /* whose table the walk needs; in @map */
	u8 *bytes;
	u64 start; /* the user address of bytes[0], without a tag */
	u32 size;
	u16 holes; /* a bit for each 4 KiB page that was not in memory */
	u16 vector_length;
};

/*
 * Any context, under RCU. Prepares to copy the current task's stack from @sp, for a
 * walk that has missed the table of the code at @missed. Fails unless the code map
 * is up to date and that table is being fetched. Sets copy->size.
 */
bool sfu_stack_copy_prepare(struct sfu_stack_copy *copy, u64 sp, u64 missed);
/* In the same section. Takes the copy into @bytes, and holds the code map. */
bool sfu_stack_copy_take(struct sfu_stack_copy *copy, u64 sp, u8 *bytes);

/*
 * May sleep. Asks for the table of copy->missed, and returns whether that may come.
 * @task is the copy's, or NULL if it runs another program now.
 */
bool sfu_stack_copy_request_table(struct sfu_stack_copy *copy,
				  struct task_struct *task);

/* Any context. */
bool sfu_stack_copy_read(const struct sfu_stack_copy *copy, u64 address,
			 u64 *word);

#endif /* _SFU_UNWIND_STACK_COPY_H */
