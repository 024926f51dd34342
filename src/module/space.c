// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>
#include <linux/sort.h>

#include "load.h"
#include "space.h"
#include "stats.h"
#include "text.h"

/* The fork hook may not allocate, so spaces are kept ready for it. */
#define RESERVE_SIZE 64
#define TOO_BIG_PAUSE (10 * HZ)

struct hlist_head sfu_spaces[1 << SFU_SPACE_HASH_BITS];
bool sfu_tracking __read_mostly;

/* Guards the two above, and these three. */
static DEFINE_RAW_SPINLOCK(spaces_lock);
static unsigned int nr_spaces, nr_reserved;
static struct sfu_space *reserve[RESERVE_SIZE];

unsigned int sfu_spaces_count(void)
{
	return READ_ONCE(nr_spaces);
}

static struct sfu_space *allocate_space(gfp_t gfp)
{
	struct sfu_space *space = kzalloc(sizeof(*space), gfp | __GFP_NOWARN);

	if (!space) {
		sfu_count(allocations_failed);
		return NULL;
	}
	mutex_init(&space->lock);
	refcount_set(&space->users, 1);
	return space;
}

static void free_space(struct rcu_head *rcu)
{
	struct sfu_space *space = container_of(rcu, struct sfu_space, rcu);

	sfu_map_put(rcu_dereference_protected(space->map, true));
	kfree(space);
}

struct sfu_space *sfu_space_get(struct mm_struct *mm)
{
	struct sfu_space *space;

	rcu_read_lock();
	space = sfu_space_find(mm);
	if (space && !refcount_inc_not_zero(&space->users))
		space = NULL;
	rcu_read_unlock();
	return space;
}

void sfu_space_put(struct sfu_space *space)
{
	if (space && refcount_dec_and_test(&space->users))
		call_rcu(&space->rcu, free_space);
}

static void insert(struct sfu_space *space, struct mm_struct *mm)
{
	lockdep_assert_held(&spaces_lock);
	space->mm = mm;
	space->scanned_at = jiffies;
	hlist_add_head_rcu(&space->by_mm,
			   &sfu_spaces[hash_ptr(mm, SFU_SPACE_HASH_BITS)]);
	WRITE_ONCE(nr_spaces, nr_spaces + 1);
}

static void unlink_space(struct sfu_space *space)
{
	lockdep_assert_held(&spaces_lock);
	hlist_del_rcu(&space->by_mm);
	WRITE_ONCE(nr_spaces, nr_spaces - 1);
	sfu_space_put(space);
}

static struct sfu_space *add_space(struct mm_struct *mm, gfp_t gfp, bool self)
{
	struct sfu_space *space, *fresh = allocate_space(gfp);
	unsigned long flags;

	raw_spin_lock_irqsave(&spaces_lock, flags);
	space = sfu_space_find(mm);
	if (!space && fresh && (sfu_tracking || self)) {
		insert(fresh, mm);
		swap(space, fresh);
	}
	if (space)
		refcount_inc(&space->users);
	if (space && self)
		set_bit(SFU_SPACE_SELF, &space->flags);
	raw_spin_unlock_irqrestore(&spaces_lock, flags);
	kfree(fresh);
	return space;
}

struct sfu_space *sfu_space_get_or_add(struct mm_struct *mm, gfp_t gfp)
{
	struct sfu_space *space = sfu_space_get(mm);

	return space || !sfu_is_tracking() ? space : add_space(mm, gfp, false);
}

int sfu_space_add_self(void)
{
	struct sfu_space *space = add_space(current->mm, GFP_KERNEL, true);
	int err = space ? 0 : -ENOMEM;

	sfu_space_put(space);
	return err;
}

void sfu_space_remove(struct mm_struct *mm)
{
	struct sfu_space *space;
	unsigned long flags;

	raw_spin_lock_irqsave(&spaces_lock, flags);
	space = sfu_space_find(mm);
	if (space)
		unlink_space(space);
	raw_spin_unlock_irqrestore(&spaces_lock, flags);
}

void sfu_spaces_visit(void (*visit)(struct sfu_space *space))
{
	struct hlist_node *next;
	struct sfu_space *space;
	unsigned long flags;
	int i;

	for (i = 0; i < ARRAY_SIZE(sfu_spaces); i++) {
		if (hlist_empty(&sfu_spaces[i]))
			continue;
		raw_spin_lock_irqsave(&spaces_lock, flags);
		hlist_for_each_entry_safe(space, next, &sfu_spaces[i], by_mm)
			visit(space);
		raw_spin_unlock_irqrestore(&spaces_lock, flags);
	}
}

void sfu_space_mark_dirty(struct sfu_space *space, unsigned long start,
			  unsigned long end)
{
	unsigned int count = space->nr_dirty;
	struct sfu_range *range = &space->dirty[min(count, SFU_MAX_DIRTY - 1u)];

	if (start < space->text_range.end && end > space->text_range.start)
		WRITE_ONCE(space->text_changes, space->text_changes + 1);
	if (count == SFU_MAX_DIRTY) {
		start = min(start, range->start);
		end = max(end, range->end);
	}
	WRITE_ONCE(range->start, start);
	WRITE_ONCE(range->end, end);
	/* Pairs with the acquire in sfu_env_open(). */
	smp_store_release(&space->nr_dirty, range - space->dirty + 1);
}

static void refill_reserve(struct work_struct *work)
{
	struct sfu_space *space = NULL;

	while (!space && READ_ONCE(nr_reserved) < RESERVE_SIZE &&
	       (space = allocate_space(GFP_KERNEL))) {
		raw_spin_lock_irq(&spaces_lock);
		if (sfu_tracking && nr_reserved < RESERVE_SIZE) {
			reserve[nr_reserved++] = space;
			space = NULL;
		}
		raw_spin_unlock_irq(&spaces_lock);
	}
	kfree(space);
}

static DECLARE_WORK(refill_work, refill_reserve);

/* The parent's mmap write lock keeps its map and dirty ranges still. */
static void inherit(struct sfu_space *child, const struct sfu_space *parent)
{
	struct sfu_map *map = rcu_dereference_protected(parent->map, true);

	if (map)
		refcount_inc(&map->users);
	RCU_INIT_POINTER(child->map, map);
	child->scanned_count = parent->scanned_count;
	child->nr_dirty = parent->nr_dirty;
	memcpy(child->dirty, parent->dirty, sizeof(child->dirty));
}

void sfu_space_fork(struct mm_struct *parent_mm, struct mm_struct *child_mm)
{
	struct sfu_space *parent, *child = NULL;
	unsigned long flags;
	bool refill;

	raw_spin_lock_irqsave(&spaces_lock, flags);
	parent = sfu_space_find(parent_mm);
	if (sfu_tracking && nr_reserved) {
		child = reserve[--nr_reserved];
		__set_bit(SFU_SPACE_FORKED, &child->flags);
		if (parent)
			inherit(child, parent);
		insert(child, child_mm);
	}
	refill = sfu_tracking && nr_reserved < RESERVE_SIZE / 2;
	raw_spin_unlock_irqrestore(&spaces_lock, flags);
	if (refill)
		queue_work(sfu_workqueue, &refill_work);
}

static int compare_ranges(const void *a, const void *b)
{
	const struct sfu_range *left = a, *right = b;

	return (left->start > right->start) - (left->start < right->start);
}

static int merge_ranges(struct sfu_range *ranges, int count)
{
	int i, last = 0;

	sort(ranges, count, sizeof(*ranges), compare_ranges, NULL);
	for (i = 1; i < count; i++) {
		if (ranges[i].start > ranges[last].end)
			ranges[++last] = ranges[i];
		else
			ranges[last].end = max(ranges[last].end, ranges[i].end);
	}
	return count ? last + 1 : 0;
}

static struct sfu_map *locked_map(struct sfu_space *space)
{
	return rcu_dereference_protected(space->map,
					 lockdep_is_held(&space->lock));
}

static void publish(struct sfu_space *space, struct sfu_map *map)
{
	struct sfu_map *old = locked_map(space);

	rcu_assign_pointer(space->map, map);
	sfu_map_put(old);
	sfu_pace_retire(&space->pace, struct_size(map, mappings, map->count));
}

/* Only a VMA can give a struct file to read a record's table from. */
static bool load_for(struct sfu_space *space, const struct sfu_mapping *mapping)
{
	struct vm_area_struct *vma = vma_lookup(space->mm, mapping->start);
	struct sfu_file_key key = {};

	if (vma && !sfu_vma_has_record(vma))
		vma = sfu_text_original(vma);
	if (!vma)
		return true;
	if (vma->vm_file)
		sfu_file_key_of(file_inode(vma->vm_file), &key);
	if (memcmp(&key, &mapping->file->key, sizeof(key)))
		return false;
	sfu_load_start(mapping->file, vma->vm_file);
	return true;
}

/* Returns false if a record no longer matches its file. */
static bool start_loads(struct sfu_space *space, const struct sfu_range *range,
			bool is_new)
{
	const struct sfu_map *map = locked_map(space);
	const struct sfu_mapping *mapping = sfu_map_search(map, range->start);
	bool current_records = true;

	for (; mapping < map->mappings + map->count &&
	       mapping->start < range->end;
	     mapping++) {
		struct sfu_file *file = mapping->file;

		if (!file) {
			if (is_new)
				sfu_text_check(space, mapping);
			continue;
		}
		if (is_new && !sfu_file_has_table(file))
			WRITE_ONCE(file->wanted, true);
		if (sfu_load_is_needed(file, SFU_NO_USER))
			current_records &= load_for(space, mapping);
	}
	return current_records;
}

static const struct sfu_range everything = { 0, ULONG_MAX };

static void rescan(struct sfu_space *space, bool whole)
{
	struct sfu_map *map = locked_map(space);
	struct sfu_range ranges[SFU_MAX_DIRTY] = { everything };
	int i, count = 1;

	if (space->too_big_at &&
	    time_before(jiffies, space->too_big_at + TOO_BIG_PAUSE))
		return;
	/* Stale ranges must not pile up in a JIT that keeps moving its code. */
	whole |= !map || space->too_big_at ||
		 map->count > 2 * space->scanned_count + 64;
	if (!whole) {
		memcpy(ranges, space->dirty, sizeof(ranges));
		count = merge_ranges(ranges, space->nr_dirty);
		if (!count)
			return;
	}
	map = sfu_map_rescan(whole ? NULL : map, space->mm, ranges, count);
	space->too_big_at = map == ERR_PTR(-E2BIG) ? jiffies | 1 : 0;
	if (IS_ERR(map))
		return;
	if (whole) {
		space->scanned_count = map->count;
		WRITE_ONCE(space->scanned_at, jiffies);
	}
	publish(space, map);
	/* A walk that sees nothing dirty must see the new map. */
	smp_store_release(&space->nr_dirty, 0);
	for (i = 0; i < count; i++)
		start_loads(space, &ranges[i], true);
}

void sfu_space_update(struct sfu_space *space, bool revisit)
{
	mmap_assert_locked(space->mm);
	mutex_lock(&space->lock);
	rescan(space, test_and_clear_bit(SFU_SPACE_RESCAN, &space->flags));
	if (revisit && locked_map(space) &&
	    !start_loads(space, &everything, false))
		rescan(space, true);
	mutex_unlock(&space->lock);
}

void sfu_space_add(struct sfu_space *space, const struct sfu_mapping *mapping)
{
	const struct sfu_range range = { mapping->start, mapping->end };
	struct sfu_map *map;

	mmap_assert_locked(space->mm);
	mutex_lock(&space->lock);
	map = sfu_map_with(locked_map(space), mapping);
	if (!IS_ERR(map)) {
		publish(space, map);
		WRITE_ONCE(mapping->file->wanted, true);
		start_loads(space, &range, false);
	}
	mutex_unlock(&space->lock);
}

static void set_tracking(bool tracking)
{
	raw_spin_lock_irq(&spaces_lock);
	WRITE_ONCE(sfu_tracking, tracking);
	raw_spin_unlock_irq(&spaces_lock);
}

void sfu_spaces_start(void)
{
	set_tracking(true);
	refill_reserve(NULL);
}

static void unlink_unless_self(struct sfu_space *space)
{
	if (!test_bit(SFU_SPACE_SELF, &space->flags))
		unlink_space(space);
}

void sfu_spaces_stop(void)
{
	set_tracking(false);
	sfu_spaces_visit(unlink_unless_self);
	cancel_work_sync(&refill_work);
	/* Nobody else touches the reserve while we are not tracking. */
	while (nr_reserved)
		kfree(reserve[--nr_reserved]);
}

void sfu_spaces_clear(void)
{
	sfu_spaces_visit(unlink_space);
}
