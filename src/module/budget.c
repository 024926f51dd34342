// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sizes.h>
#include <linux/slab.h>

#include "budget.h"
#include "memo.h"
#include "stats.h"

/* SFrame takes about twice the room of its table, and building it more. */
#define TRANSIENT_FACTOR 4
#define MIN_TRANSIENT SZ_64M

struct allocation {
	struct rcu_head rcu;
	u8 bytes[];
};

/* Guarded by sfu_files_lock. */
static LIST_HEAD(resident_files);
static u64 used_bytes, pinned_bytes, account_bytes[SFU_NR_ACCOUNTS];
static unsigned int nr_tables;

u64 sfu_budget_total(void)
{
	return (u64)READ_ONCE(sfu_params.table_budget_mb) << 20;
}

u64 sfu_budget_used(void)
{
	return READ_ONCE(used_bytes);
}

unsigned int sfu_budget_tables(void)
{
	return READ_ONCE(nr_tables);
}

u64 sfu_budget_transient(void)
{
	return clamp_t(u64, TRANSIENT_FACTOR * sfu_budget_total(),
		       MIN_TRANSIENT, SZ_1G);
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

static void let_others_run(void)
{
	cond_resched();
}

enum sfu_error sfu_budget_build(const void *bytes, u64 size, u64 address,
				const struct sfu_segment *code, u32 nr_code,
				struct sfu_table **table)
{
	const struct sfu_allocator allocator = { allocate, release,
						 let_others_run,
						 sfu_budget_transient() };
	const struct sfu_source source = { .data = bytes, .size = size };
	struct sfu_sframe sframe;
	enum sfu_error error = sfu_sframe_open(&sframe, &source, address);

	if (error)
		return error;
	if (sframe.arch != SFU_HOST_ARCH)
		return SFU_ERR_FOREIGN;
	return sfu_table_build(&sframe, code, nr_code, &allocator, table);
}

void sfu_budget_discard(struct sfu_table *table)
{
	if (table)
		release(table);
}

static void charge(struct sfu_file *file, int sign)
{
	s64 bytes = sign * (s64)file->table_bytes;

	WRITE_ONCE(used_bytes, used_bytes + bytes);
	WRITE_ONCE(nr_tables, nr_tables + sign);
	account_bytes[sfu_account(file->owner)] += bytes;
	if (file->source == SFU_SOURCE_LOADED)
		pinned_bytes += bytes;
}

static void replace(struct sfu_file *file, const struct sfu_table *table)
{
	const struct sfu_table *old =
		rcu_replace_pointer(file->table, table,
				    lockdep_is_held(&sfu_files_lock));
	struct allocation *allocation;

	if (!old)
		return;
	/* Memos are made under a map, and maps hold their files. */
	if (atomic_read(&file->users))
		sfu_memos_forget();
	allocation = allocation_of(old);
	kvfree_rcu(allocation, rcu);
}

static void uncharge(struct sfu_file *file)
{
	if (!sfu_file_has_table(file))
		return;
	charge(file, -1);
	list_del_init(&file->resident);
}

void sfu_budget_drop(struct sfu_file *file)
{
	uncharge(file);
	replace(file, NULL);
}

static bool is_over_share(const struct sfu_file *file)
{
	unsigned int account = sfu_account(file->owner);

	return account && account_bytes[account] > sfu_budget_total() / 2;
}

/* Lower goes first: a user over their share, then the least recently used. */
static u64 eviction_rank(const struct sfu_file *file)
{
	u32 age = READ_ONCE(file->used) ? 0 : jiffies - file->used_at;

	return (u64)!is_over_share(file) << 32 | (U32_MAX - age);
}

static bool evict_one(const struct sfu_file *spared)
{
	struct sfu_file *file, *victim = NULL;

	list_for_each_entry(file, &resident_files, resident)
		if (file->source != SFU_SOURCE_LOADED &&
		    (file != spared || is_over_share(file)) &&
		    (!victim || eviction_rank(file) < eviction_rank(victim)))
			victim = file;
	if (!victim)
		return false;
	sfu_budget_drop(victim);
	sfu_count(tables_evicted);
	return true;
}

static void evict_to_fit(const struct sfu_file *spared)
{
	while (used_bytes > sfu_budget_total() && evict_one(spared))
		cond_resched();
}

void sfu_budget_enforce(void)
{
	lockdep_assert_held(&sfu_files_lock);
	evict_to_fit(NULL);
	/* Only a lookup marks a file as used, which eviction may soon ask about. */
	if (used_bytes > sfu_budget_total() / 2)
		sfu_memos_forget();
}

bool sfu_budget_install(struct sfu_file *file, struct sfu_table *table,
			enum sfu_table_source source)
{
	bool was_pinned = file->source == SFU_SOURCE_LOADED;
	u64 others = pinned_bytes - (was_pinned ? file->table_bytes : 0);
	bool fits = others + table->bytes <= sfu_budget_total();

	lockdep_assert_held(&sfu_files_lock);
	if (!fits)
		sfu_count(tables_over_budget);
	/* What an administrator loads is pinned, so it is all or nothing. */
	if (source == SFU_SOURCE_LOADED ? !fits : was_pinned) {
		release(table);
		return false;
	}

	uncharge(file);
	WRITE_ONCE(file->table_bytes, table->bytes);
	file->source = source;
	file->used_at = jiffies;
	sfu_file_update_missing(file);
	replace(file, fits ? table : NULL);
	if (!fits) {
		release(table);
		return false;
	}
	charge(file, 1);
	list_add_tail(&file->resident, &resident_files);
	evict_to_fit(file);
	return true;
}
