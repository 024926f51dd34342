// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/slab.h>

#include "base/counters.h"
#include "base/params.h"
#include "compat/shrinker.h"
#include "table/build.h"
#include "table/resident.h"

/* The shrinker leaves a table alone for this long after its last use. */
#define MIN_SHRINK_AGE (5 * HZ)

struct sfu_resident {
	const struct sfu_table *table;
	struct sfu_table_key key;
	u32 hash; /* of the key; 0 if it is not findable */
	struct hlist_node by_key;
	struct list_head binaries; /* never empty, once it is installed */
	/* A pinned table has none of these. */
	struct list_head lru;
	unsigned long used_at; /* jiffies */
	struct sfu_account *account; /* NULL if it is in nobody's share */
	struct list_head by_account;
};

atomic_long_t sfu_table_epoch __read_mostly;
static struct shrinker *shrinker __ro_after_init;

/* Guarded by sfu_binaries_lock. The numbers are also read without it. */
static DEFINE_HASHTABLE(residents, 12);
static LIST_HEAD(lru); /* least recently used first */
static u64 used_bytes, pinned_bytes;
static unsigned int nr_tables;
static unsigned int runtimes_generation __read_mostly;
static struct sfu_account *heaviest; /* the last to pass half the budget */

unsigned int sfu_runtimes_generation(void)
{
	return smp_load_acquire(&runtimes_generation); /* see move_binary() */
}

u64 sfu_resident_bytes(void)
{
	return READ_ONCE(used_bytes);
}

unsigned int sfu_resident_count(void)
{
	return READ_ONCE(nr_tables);
}

void sfu_table_key_of(const struct sfu_binary *binary, u32 head_hash,
		      enum sfu_table_source source, struct sfu_table_key *key)
{
	*key = (struct sfu_table_key){
		.file = binary->key,
		.head_hash = head_hash,
		.source = source,
		.findable = source == SFU_SOURCE_LOADED ||
			    binary->flags & SFU_FILE_STABLE,
	};
	key->file.inode = NULL;
}

static u32 hash_of(const struct sfu_table_key *key)
{
	return key->findable ? jhash(key, sizeof(*key), 0) | 1 : 0;
}

static struct sfu_resident *find(const struct sfu_table_key *key)
{
	struct sfu_resident *resident;

	lockdep_assert_held(&sfu_binaries_lock);
	hash_for_each_possible(residents, resident, by_key, hash_of(key))
		if (!memcmp(&resident->key, key, sizeof(*key)))
			return resident;
	return NULL;
}

static bool is_pinned(const struct sfu_resident *resident)
{
	return resident->key.source == SFU_SOURCE_LOADED;
}

struct sfu_resident *sfu_resident_prepare(struct sfu_table *table,
					  const struct sfu_table_key *key)
{
	struct sfu_resident *resident =
		table ? kzalloc(sizeof(*resident), GFP_KERNEL) : NULL;

	if (!resident) {
		sfu_table_free(table);
		return NULL;
	}
	resident->table = table;
	resident->key = *key;
	resident->hash = hash_of(key);
	INIT_LIST_HEAD(&resident->binaries);
	INIT_LIST_HEAD(&resident->lru);
	return resident;
}

void sfu_resident_discard(struct sfu_resident *resident)
{
	if (resident)
		sfu_table_free(resident->table);
	kfree(resident);
}

static void count_table(const struct sfu_resident *resident, int sign)
{
	s64 bytes = sign * (s64)resident->table->bytes;

	WRITE_ONCE(used_bytes, used_bytes + bytes);
	WRITE_ONCE(nr_tables, nr_tables + sign);
	if (is_pinned(resident))
		WRITE_ONCE(pinned_bytes, pinned_bytes + bytes);
}

static bool is_over_share(const struct sfu_account *account)
{
	return account && account->table_bytes > sfu_budget_bytes() / 2;
}

static void charge(struct sfu_resident *resident, struct sfu_account *account)
{
	resident->account = sfu_account_hold(account);
	account->table_bytes += resident->table->bytes;
	list_add_tail(&resident->by_account, &account->tables);
	if (is_over_share(account))
		heaviest = account;
}

static void uncharge(struct sfu_resident *resident)
{
	struct sfu_account *account = resident->account;

	if (!account)
		return;
	account->table_bytes -= resident->table->bytes;
	list_del(&resident->by_account);
	if (account == heaviest && !is_over_share(account))
		heaviest = NULL;
	resident->account = NULL;
	sfu_account_put(account);
}

static void mark_used(struct sfu_resident *resident)
{
	if (is_pinned(resident))
		return;
	resident->used_at = jiffies;
	list_move_tail(&resident->lru, &lru);
	if (resident->account)
		list_move_tail(&resident->by_account,
			       &resident->account->tables);
}

void sfu_resident_touch(struct sfu_binary *binary)
{
	WRITE_ONCE(binary->used, false);
	if (binary->resident)
		mark_used(binary->resident);
}

/* Pairs with the acquire in sfu_rule_cache_get(). */
static void invalidate_rule_caches(void)
{
	atomic_long_inc_return_release(&sfu_table_epoch);
}

/* Rules that were cached from the old table stay right, unless @to differs. */
static void move_binary(struct sfu_binary *binary, struct sfu_resident *to)
{
	struct sfu_resident *from = binary->resident;

	lockdep_assert_held(&sfu_binaries_lock);
	if (from)
		list_del(&binary->by_resident);
	if (to)
		list_add(&binary->by_resident, &to->binaries);
	binary->resident = to;
	rcu_assign_pointer(binary->table, to ? to->table : NULL);
	if (to && (to->table->runtime.kind || to->table->names.kind))
		/* Whoever sees this also sees the table. */
		smp_store_release(&runtimes_generation, runtimes_generation + 1);
	if (!from || !list_empty(&from->binaries))
		return;
	hash_del(&from->by_key);
	list_del(&from->lru);
	uncharge(from);
	count_table(from, -1);
	sfu_resident_discard(from);
}

void sfu_resident_drop(struct sfu_binary *binary)
{
	move_binary(binary, NULL);
}

static void attach(struct sfu_binary *binary, struct sfu_resident *resident)
{
	bool other_rules =
		binary->source &&
		(!resident->hash || resident->hash != binary->last_table);

	sfu_binary_event(binary, is_pinned(resident) ? SFU_EVENT_PIN :
						       SFU_EVENT_INSTALL);
	move_binary(binary, resident);
	if (other_rules)
		invalidate_rule_caches();
	WRITE_ONCE(binary->table_bytes, resident->table->bytes);
	binary->source = resident->key.source;
	binary->last_table = resident->hash;
	mark_used(resident);
}

/* Takes the table from all of its binaries, which frees it. */
static void detach_all(struct sfu_resident *resident, enum sfu_binary_event why)
{
	bool last;

	do {
		struct sfu_binary *binary =
			list_first_entry(&resident->binaries, struct sfu_binary,
					 by_resident);

		last = list_is_singular(&resident->binaries);
		sfu_binary_event(binary, why);
		if (why == SFU_EVENT_UNPIN) {
			binary->source = SFU_SOURCE_NONE;
			WRITE_ONCE(binary->table_bytes, 0);
		}
		move_binary(binary, NULL);
	} while (!last);
}

bool sfu_resident_unpin(const struct sfu_table_key *key)
{
	struct sfu_resident *resident = find(key);

	if (!resident)
		return false;
	detach_all(resident, SFU_EVENT_UNPIN);
	invalidate_rule_caches();
	return true;
}

bool sfu_resident_is_last_pin(const struct sfu_binary *binary)
{
	return sfu_state_is_pinned(binary->state) &&
	       list_is_singular(&binary->resident->binaries);
}

bool sfu_resident_share(struct sfu_binary *binary,
			const struct sfu_table_key *key)
{
	struct sfu_resident *resident = key->findable ? find(key) : NULL;

	if (resident && !sfu_state_is_pinned(binary->state)) {
		attach(binary, resident);
		sfu_count(tables_shared);
	}
	return resident;
}

/* A pin that does not fit changes nothing. */
static bool make_room_for_pin(const struct sfu_resident *pin)
{
	const struct sfu_resident *old = find(&pin->key);

	if (pinned_bytes - (old ? old->table->bytes : 0) + pin->table->bytes >
	    sfu_budget_bytes()) {
		sfu_count(tables_over_budget);
		return false;
	}
	sfu_resident_unpin(&pin->key);
	return true;
}

static bool needs_install(struct sfu_binary *binary,
			  const struct sfu_resident *resident)
{
	if (sfu_state_is_pinned(binary->state) ||
	    sfu_resident_share(binary, &resident->key))
		return false;
	if (pinned_bytes + resident->table->bytes <= sfu_budget_bytes())
		return true;
	sfu_count(tables_over_budget);
	sfu_binary_event(binary, SFU_EVENT_NO_ROOM);
	move_binary(binary, NULL);
	WRITE_ONCE(binary->table_bytes, resident->table->bytes);
	binary->source = resident->key.source;
	return false;
}

bool sfu_resident_install(struct sfu_binary *binary,
			  struct sfu_resident *resident)
{
	if (is_pinned(resident) ? !make_room_for_pin(resident) :
				  !needs_install(binary, resident)) {
		sfu_resident_discard(resident);
		return false;
	}
	if (resident->hash)
		hash_add(residents, &resident->by_key, resident->hash);
	count_table(resident, 1);
	if (!is_pinned(resident) && binary->account->id != SFU_ROOT_ACCOUNT)
		charge(resident, binary->account);
	attach(binary, resident);
	return true;
}

/* Otherwise one user could have libc's table evicted, by being first to map it. */
static bool serves_others(const struct sfu_resident *resident)
{
	const struct sfu_binary *binary;

	list_for_each_entry(binary, &resident->binaries, by_resident)
		if (binary->account != resident->account ||
		    test_bit(SFU_BINARY_SHARED, &binary->bits))
			return true;
	return false;
}

/* Has it been used since the last tick? If so, it goes to the back of the list. */
static bool gets_second_chance(struct sfu_resident *resident)
{
	struct sfu_binary *binary;
	bool used = false;

	list_for_each_entry(binary, &resident->binaries, by_resident) {
		if (READ_ONCE(binary->used)) {
			sfu_resident_touch(binary);
			used = true;
		}
	}
	return used;
}

/* Evicts a table, or rules one out. An account that is over its share is first. */
static void evict_step(bool give_second_chance)
{
	struct sfu_resident *victim =
		list_first_entry(&lru, struct sfu_resident, lru);

	if (is_over_share(heaviest)) {
		victim = list_first_entry(&heaviest->tables,
					  struct sfu_resident, by_account);
		if (serves_others(victim)) {
			uncharge(victim);
			return;
		}
	} else if (give_second_chance && gets_second_chance(victim)) {
		return;
	}
	detach_all(victim, SFU_EVENT_NO_ROOM);
	sfu_count(tables_evicted);
}

void sfu_resident_enforce_budget(void)
{
	int chances = sfu_resident_count();

	spin_lock(&sfu_binaries_lock);
	while (used_bytes > sfu_budget_bytes() && !list_empty(&lru)) {
		evict_step(chances-- > 0);
		cond_resched_lock(&sfu_binaries_lock);
	}
	spin_unlock(&sfu_binaries_lock);
}

/* The shrinker's objects are pages. */
static unsigned long count_pages(struct shrinker *unused,
				 struct shrink_control *control)
{
	s64 bytes = READ_ONCE(used_bytes) - READ_ONCE(pinned_bytes);

	return bytes > 0 ? DIV_ROUND_UP(bytes, PAGE_SIZE) : 0;
}

static unsigned long shrink(struct shrinker *unused,
			    struct shrink_control *control)
{
	struct sfu_resident *victim;
	unsigned long freed = 0;

	spin_lock(&sfu_binaries_lock);
	while (freed < control->nr_to_scan &&
	       (victim = list_first_entry_or_null(&lru, struct sfu_resident,
						  lru)) &&
	       time_after(jiffies, victim->used_at + MIN_SHRINK_AGE)) {
		if (gets_second_chance(victim))
			continue;
		freed += DIV_ROUND_UP(victim->table->bytes, PAGE_SIZE);
		detach_all(victim, SFU_EVENT_NO_ROOM);
		sfu_count(tables_shrunk);
	}
	spin_unlock(&sfu_binaries_lock);
	return freed ?: SHRINK_STOP;
}

int __init sfu_resident_init(void)
{
	/* A missing table cuts stacks, so it is dearer than a cached page. */
	static struct shrinker model = { .count_objects = count_pages,
					 .scan_objects = shrink,
					 .seeks = 2 * DEFAULT_SEEKS };

	shrinker = sfu_shrinker_register(&model);
	return shrinker ? 0 : -ENOMEM;
}

void sfu_resident_exit(void)
{
	sfu_shrinker_unregister(shrinker);
}
