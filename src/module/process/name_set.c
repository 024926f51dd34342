// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>
#include <linux/irq_work.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "base/counters.h"
#include "base/params.h"
#include "compat/thread.h"
#include "process/name_set.h"

#define MAX_PYTHON_NAMES 16384
#define MAX_JAVA_NAMES 32768
/* This bounds the sets that outlive their processes while sframed is stopped. */
#define MAX_PENDING 1024

/* HotSpot aligns its blobs to this. The bits repeat beyond its default 240 MiB. */
#define CLAIM_SHIFT 7
#define CLAIM_WORDS (SZ_256M >> CLAIM_SHIFT >> ilog2(BITS_PER_LONG))
#define MAX_CLAIM SZ_4M

static LLIST_HEAD(pending); /* holds each set */
static struct llist_node *taken; /* from there, oldest first */
static atomic_t nr_pending;
static DECLARE_WAIT_QUEUE_HEAD(has_pending);

static void wake_reader(struct irq_work *work)
{
	wake_up(&has_pending);
}

static DEFINE_IRQ_WORK(wake_work, wake_reader);

static void make_pending(struct sfu_name_set *set)
{
	if (xchg(&set->is_pending, true) || !refcount_inc_not_zero(&set->users))
		return;
	atomic_inc(&nr_pending);
	llist_add(&set->pending, &pending);
	irq_work_queue(&wake_work);
}

/* Returns whether any of the code was claimed before. */
static bool claim(struct sfu_name_set *set, u64 start, u32 size, bool only_test)
{
	u64 bit = start >> CLAIM_SHIFT,
	    last = (start + size - 1) >> CLAIM_SHIFT;
	bool overlaps = !size || size > MAX_CLAIM;

	for (; !overlaps && bit <= last;
	     bit = round_up(bit + 1, BITS_PER_LONG)) {
		atomic_long_t *word = &set->claimed[BIT_WORD(bit) % CLAIM_WORDS];
		unsigned long mask = BITMAP_FIRST_WORD_MASK(bit);

		if (BIT_WORD(bit) == BIT_WORD(last))
			mask &= BITMAP_LAST_WORD_MASK(last + 1);
		overlaps =
			atomic_long_read(word) & mask ||
			(!only_test && atomic_long_fetch_or(mask, word) & mask);
	}
	return overlaps;
}

static bool enqueue(struct sfu_name_set *set, struct sfu_env *env,
		    const struct sfu_name_source *source)
{
	bool is_dumpable = sfu_current_is_dumpable();
	u32 head = READ_ONCE(set->head), slot = head % SFU_NAME_QUEUE_LENGTH;
	bool copied;

	/* The acquire pairs with sfu_name_set_take(). */
	if (head - smp_load_acquire(&set->tail) >= SFU_NAME_QUEUE_LENGTH ||
	    atomic_read(&nr_pending) >= MAX_PENDING ||
	    cmpxchg(&set->head, head, head + 1) != head)
		return false;
	copied = SFU_HAS_RUNTIMES &&
		 sfu_name_copy(env, source, &set->queue[slot]);
	if (!copied)
		set->queue[slot].kind = 0;
	WRITE_ONCE(set->pid, current->tgid);
	/* Like its files in /proc, a protected process's names are root's. */
	WRITE_ONCE(set->owner, is_dumpable ? __kuid_val(current_euid()) : 0);
	smp_store_release(&set->is_ready[slot], true); /* after the name */
	make_pending(set);
	return copied;
}

/*
 * Code is claimed even if its name is then missed. Otherwise this sample could show
 * the name of whatever comes to these addresses later.
 */
enum sfu_name_result sfu_name_set_add(struct sfu_name_set *set,
				      struct sfu_env *env, u64 hash,
				      const struct sfu_name_source *source)
{
	bool is_full = atomic_read(&set->nr_names) > set->mask / 2;
	u32 found, *place = sfu_name_set_place(set, hash, &found);

	if (found == sfu_name_tag(hash))
		return SFU_NAME_ADDED;
	if (set->claimed && !sfu_is_token(source->start) &&
	    claim(set, source->start, source->size, is_full))
		return SFU_NAME_OVERLAPS;
	if (is_full || found || !source->kind || !enqueue(set, env, source))
		return SFU_NAME_MISSED;
	atomic_inc(&set->nr_names);
	/* If another name has taken the place, this one is merely sent again. */
	cmpxchg(place, 0, sfu_name_tag(hash));
	sfu_count(names);
	return SFU_NAME_ADDED;
}

struct sfu_name_set *sfu_name_set_create(const struct sfu_named_runtime *runtime,
					 unsigned int reader)
{
	static atomic64_t last_serial;
	bool is_java = runtime->descriptor.kind == SFU_NAMES_HOTSPOT;
	size_t nr_tags = 2 * (is_java ? MAX_JAVA_NAMES : MAX_PYTHON_NAMES);
	size_t claim_size = is_java ? CLAIM_WORDS * sizeof(long) : 0;
	struct sfu_name_set *set =
		__vmalloc(sizeof(*set) + claim_size +
				  (nr_tags + SFU_NAME_PROBES) * sizeof(u32),
			  GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN |
				  __GFP_NORETRY);

	if (!set) {
		sfu_count(allocations_failed);
		return NULL;
	}
	set->runtime = *runtime;
	set->serial = atomic64_inc_return(&last_serial);
	set->reader = reader;
	set->mask = nr_tags - 1;
	set->claimed = is_java ? (void *)(set + 1) : NULL;
	set->tags = (void *)(set + 1) + claim_size;
	refcount_set(&set->users, 1);
	return set;
}

void sfu_name_set_put(struct sfu_name_set *set)
{
	if (set && refcount_dec_and_test(&set->users))
		kvfree_rcu(set, rcu);
}

struct sfu_name_set *sfu_name_set_next(bool waits)
{
	struct sfu_name_set *set;

	if (!waits)
		irq_work_sync(&wake_work);
	else if (wait_event_interruptible(has_pending,
					  taken || !llist_empty(&pending)))
		return NULL;
	taken = taken ?: llist_reverse_order(llist_del_all(&pending));
	if (!taken)
		return NULL;
	set = llist_entry(taken, struct sfu_name_set, pending);
	taken = taken->next;
	atomic_dec(&nr_pending);
	/* A barrier too: whoever finds the set pending has its name seen. */
	xchg(&set->is_pending, false);
	return set;
}

int sfu_name_set_take(struct sfu_name_set *set, struct sfu_name __user *to,
		      u32 room)
{
	u32 count = 0, looked, slot;

	for (looked = 0; looked < room; looked++) {
		slot = set->tail % SFU_NAME_QUEUE_LENGTH;
		if (!smp_load_acquire(&set->is_ready[slot])) /* see enqueue() */
			return count;
		if (set->queue[slot].kind &&
		    copy_to_user(to + count++, &set->queue[slot], sizeof(*to)))
			return -EFAULT;
		WRITE_ONCE(set->is_ready[slot], false);
		/* Pairs with enqueue(), which may then use the slot again. */
		smp_store_release(&set->tail, set->tail + 1);
	}
	make_pending(set);
	return count;
}
