// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched.h>

#include "base/counters.h"
#include "base/params.h"
#include "base/quota.h"
#include "table/build.h"
#include "table/resident.h"

atomic_long_t sfu_table_epoch __read_mostly;

/* Guarded by sfu_binaries_lock. */
static LIST_HEAD(resident_binaries);
static u64 used_bytes, pinned_bytes, user_bytes[SFU_NR_QUOTAS];
static unsigned int nr_tables;

u64 sfu_resident_bytes(void)
{
	return READ_ONCE(used_bytes);
}

unsigned int sfu_resident_count(void)
{
	return READ_ONCE(nr_tables);
}

/* Pairs with the acquire in sfu_rule_cache_get(). */
static void invalidate_rule_caches(void)
{
	atomic_long_inc_return_release(&sfu_table_epoch);
}

static void charge(struct sfu_binary *binary, int sign)
{
	s64 bytes = sign * (s64)binary->table_bytes;

	WRITE_ONCE(used_bytes, used_bytes + bytes);
	WRITE_ONCE(nr_tables, nr_tables + sign);
	user_bytes[sfu_quota_index(binary->owner)] += bytes;
	if (sfu_state_is_pinned(binary->state))
		pinned_bytes += bytes;
}

static void uncharge(struct sfu_binary *binary)
{
	if (!sfu_binary_has_table(binary))
		return;
	charge(binary, -1);
	list_del_init(&binary->resident);
}

static void replace_table(struct sfu_binary *binary,
			  const struct sfu_table *table)
{
	const struct sfu_table *old =
		rcu_replace_pointer(binary->table, table,
				    lockdep_is_held(&sfu_binaries_lock));

	if (!old)
		return;
	/* Without users it is in no code map, so no cached rule is from it. */
	if (atomic_read(&binary->users))
		invalidate_rule_caches();
	sfu_table_free_rcu(old);
}

void sfu_resident_drop(struct sfu_binary *binary)
{
	uncharge(binary);
	replace_table(binary, NULL);
}

/* Do the tables of its owner, unless that is root, take over half the budget? */
static bool is_over_share(const struct sfu_binary *binary)
{
	unsigned int quota = sfu_quota_index(binary->owner);

	return quota && user_bytes[quota] > sfu_budget_bytes() / 2;
}

/* The lowest is evicted: first by is_over_share(), then least recently used. */
static u64 eviction_rank(const struct sfu_binary *binary)
{
	u32 age = READ_ONCE(binary->used) ? 0 : jiffies - binary->used_at;

	return (u64)!is_over_share(binary) << 32 | (U32_MAX - age);
}

/* @newest is evicted only if its owner is over their share. */
static bool evict_one(const struct sfu_binary *newest)
{
	struct sfu_binary *binary, *victim = NULL;

	list_for_each_entry(binary, &resident_binaries, resident)
		if (!sfu_state_is_pinned(binary->state) &&
		    (binary != newest || is_over_share(binary)) &&
		    (!victim || eviction_rank(binary) < eviction_rank(victim)))
			victim = binary;
	if (!victim)
		return false;
	sfu_binary_event(victim, SFU_EVENT_NO_ROOM);
	sfu_resident_drop(victim);
	sfu_count(tables_evicted);
	return true;
}

static void evict_to_fit(const struct sfu_binary *newest)
{
	while (used_bytes > sfu_budget_bytes() && evict_one(newest))
		cond_resched();
}

void sfu_resident_enforce_budget(void)
{
	lockdep_assert_held(&sfu_binaries_lock);
	evict_to_fit(NULL);
	/*
	 * A hit in a rule cache does not mark the table as used. When eviction
	 * is near, force a lookup so that busy tables do not look unused.
	 */
	if (used_bytes > sfu_budget_bytes() / 2)
		invalidate_rule_caches();
}

bool sfu_resident_install(struct sfu_binary *binary, struct sfu_table *table,
			  enum sfu_table_source source)
{
	bool was_pinned = sfu_state_is_pinned(binary->state);
	u64 others = pinned_bytes - (was_pinned ? binary->table_bytes : 0);
	bool fits = others + table->bytes <= sfu_budget_bytes();
	bool pin = source == SFU_SOURCE_LOADED;

	lockdep_assert_held(&sfu_binaries_lock);
	if (!fits)
		sfu_count(tables_over_budget);
	/* A pin that fails changes nothing, and only a pin replaces a pin. */
	if (pin ? !fits : was_pinned) {
		sfu_table_free(table);
		return false;
	}

	uncharge(binary);
	WRITE_ONCE(binary->table_bytes, table->bytes);
	binary->source = source;
	binary->used_at = jiffies;
	if (!fits) {
		sfu_binary_event(binary, SFU_EVENT_NO_ROOM);
		replace_table(binary, NULL);
		sfu_table_free(table);
		return false;
	}
	sfu_binary_event(binary, pin ? SFU_EVENT_PIN : SFU_EVENT_INSTALL);
	replace_table(binary, table);
	charge(binary, 1);
	list_add_tail(&binary->resident, &resident_binaries);
	evict_to_fit(binary);
	return true;
}

bool sfu_resident_unpin(struct sfu_binary *binary)
{
	if (!sfu_state_is_pinned(binary->state))
		return false;
	sfu_resident_drop(binary);
	binary->source = SFU_SOURCE_NONE;
	WRITE_ONCE(binary->table_bytes, 0);
	sfu_binary_event(binary, SFU_EVENT_UNPIN);
	return true;
}
