// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "base/params.h"
#include "table/build.h"

/* SFrame is about twice as large as its table, and building needs still more. */
#define LIMIT_PER_BUDGET 4
#define MIN_LIMIT SZ_64M

struct allocation {
	struct rcu_head rcu;
	u64 size;
	u8 bytes[];
};

static atomic64_t building_bytes;

u64 sfu_build_limit(void)
{
	return clamp_t(u64, LIMIT_PER_BUDGET * sfu_budget_bytes(), MIN_LIMIT,
		       SZ_1G);
}

static struct allocation *allocation_of(const void *memory)
{
	return (void *)memory - offsetof(struct allocation, bytes);
}

/* It never waits for other builds, since a user can stall a read for ever. */
static void *allocate_within(size_t size, u64 limit)
{
	struct allocation *allocation = NULL;

	if (atomic64_add_return(size, &building_bytes) <= limit)
		allocation = kvzalloc(sizeof(*allocation) + size,
				      GFP_KERNEL | __GFP_NOWARN |
					      __GFP_RETRY_MAYFAIL);
	if (!allocation) {
		atomic64_sub(size, &building_bytes);
		return NULL;
	}
	allocation->size = size;
	return allocation->bytes;
}

static void *allocate_for_root(size_t size)
{
	return allocate_within(size, sfu_build_limit());
}

void *sfu_build_allocate(size_t size)
{
	return allocate_within(size, sfu_build_limit() / 2);
}

void sfu_build_release(void *memory)
{
	if (!memory)
		return;
	atomic64_sub(allocation_of(memory)->size, &building_bytes);
	kvfree(allocation_of(memory));
}

static void reschedule(void)
{
	cond_resched();
}

static enum sfu_error build(const struct sfu_source *source, u64 address,
			    const struct sfu_segment *code, u32 nr_code,
			    bool for_root, struct sfu_table **table)
{
	const struct sfu_allocator allocator = {
		.allocate = for_root ? allocate_for_root : sfu_build_allocate,
		.release = sfu_build_release,
		.pause = reschedule,
		.limit = sfu_build_limit() / (for_root ? 1 : 2),
	};
	struct sfu_sframe sframe;
	enum sfu_error error = sfu_sframe_open(&sframe, source, address);

	if (error)
		return error;
	if (sframe.arch != SFU_HOST_ARCH)
		return SFU_ERR_FOREIGN;
	error = sfu_table_build(&sframe, code, nr_code, &allocator, table);
	/* From here on the table counts against the budget instead. */
	if (!error)
		atomic64_sub(allocation_of(*table)->size, &building_bytes);
	return error;
}

enum sfu_error sfu_build_table(const void *bytes, u64 size, u64 address,
			       const struct sfu_segment *code, u32 nr_code,
			       struct sfu_table **table)
{
	const struct sfu_source source = { .data = bytes, .size = size };

	return build(&source, address, code, nr_code, false, table);
}

int sfu_build_table_from_user(const struct sfu_table_data *data,
			      struct sfu_table **table, char *reason)
{
	struct sfu_source source;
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
	bytes = allocate_for_root(data->sframe_size);
	source = (struct sfu_source){ .data = bytes, .size = data->sframe_size };
	if (!bytes)
		error = SFU_ERR_NO_MEMORY;
	else if (copy_from_user(bytes, u64_to_user_ptr(data->sframe),
				source.size))
		error = SFU_ERR_UNREADABLE;
	else
		error = build(&source, 0, code, data->nr_segments, true, table);
	sfu_build_release(bytes);
	kfree(code);
	if (error == SFU_ERR_UNREADABLE)
		return -EFAULT;
	if (!error)
		return 0;
out:
	strscpy_pad(reason, sfu_error_text(error), SFU_REASON_SIZE);
	return error == SFU_ERR_NO_MEMORY ? -ENOMEM : -EBADMSG;
}

void sfu_table_free(const struct sfu_table *table)
{
	struct allocation *allocation = table ? allocation_of(table) : NULL;

	if (allocation)
		kvfree_rcu(allocation, rcu);
}
