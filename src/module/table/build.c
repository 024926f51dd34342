// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "base/params.h"
#include "table/build.h"

/* SFrame is about twice as large as its table, and building needs still more. */
#define LIMIT_PER_BUDGET 4
#define MIN_LIMIT SZ_64M

struct allocation {
	struct rcu_head rcu;
	u8 bytes[];
};

u64 sfu_build_limit(void)
{
	return clamp_t(u64, LIMIT_PER_BUDGET * sfu_budget_bytes(), MIN_LIMIT,
		       SZ_1G);
}

static struct allocation *allocation_of(const void *memory)
{
	return (void *)memory - offsetof(struct allocation, bytes);
}

static void *allocate(size_t size)
{
	struct allocation *allocation =
		kvzalloc(sizeof(*allocation) + size,
			 GFP_KERNEL | __GFP_NOWARN | __GFP_RETRY_MAYFAIL);

	return allocation ? allocation->bytes : NULL;
}

static void release(void *memory)
{
	kvfree(allocation_of(memory));
}

static void reschedule(void)
{
	cond_resched();
}

enum sfu_error sfu_build_table(const void *bytes, u64 size, u64 address,
			       const struct sfu_segment *code, u32 nr_code,
			       struct sfu_table **table)
{
	const struct sfu_allocator allocator = { allocate, release, reschedule,
						 sfu_build_limit() };
	const struct sfu_source source = { .data = bytes, .size = size };
	struct sfu_sframe sframe;
	enum sfu_error error = sfu_sframe_open(&sframe, &source, address);

	if (error)
		return error;
	if (sframe.arch != SFU_HOST_ARCH)
		return SFU_ERR_FOREIGN;
	return sfu_table_build(&sframe, code, nr_code, &allocator, table);
}

int sfu_build_table_from_user(const struct sfu_table_data *data,
			      struct sfu_table **table, char *reason)
{
	struct sfu_segment *code;
	enum sfu_error error;
	void *bytes;

	BUILD_BUG_ON(sizeof(*code) != sizeof(struct sfu_code_segment));
	*table = NULL;
	if (data->reserved || data->nr_segments > SFU_MAX_SEGMENTS)
		return -EINVAL;
	if (!data->sframe_size)
		return 0;
	error = SFU_ERR_TOO_LARGE;
	if (data->sframe_size > sfu_build_limit())
		goto out;

	code = memdup_user(u64_to_user_ptr(data->segments),
			   data->nr_segments * sizeof(*code));
	if (IS_ERR(code))
		return PTR_ERR(code);
	bytes = vmemdup_user(u64_to_user_ptr(data->sframe), data->sframe_size);
	if (IS_ERR(bytes)) {
		kfree(code);
		return PTR_ERR(bytes);
	}
	error = sfu_build_table(bytes, data->sframe_size, 0, code,
				data->nr_segments, table);
	kvfree(bytes);
	kfree(code);
	if (!error)
		return 0;
out:
	strscpy_pad(reason, sfu_error_text(error), SFU_REASON_SIZE);
	return error == SFU_ERR_NO_MEMORY ? -ENOMEM : -EBADMSG;
}

void sfu_table_free(struct sfu_table *table)
{
	if (table)
		release(table);
}

void sfu_table_free_rcu(const struct sfu_table *table)
{
	struct allocation *allocation = allocation_of(table);

	kvfree_rcu(allocation, rcu);
}
