// SPDX-License-Identifier: GPL-2.0-only
/*
 * A process's registrations are kept in its registry. That exists as long as the
 * process has a lifetime page: an inaccessible page mapped from our device. The
 * kernel copies that mapping at fork, drops it at exec and exit, and keeps the
 * module loaded meanwhile. So registrations need no hook, and no tracking.
 *
 * A registry is guarded by its mm's mmap lock. The kernel holds that for writing
 * wherever a lifetime page comes or goes, or in munmap() has downgraded it.
 */
#include <linux/hashtable.h>
#include <linux/mman.h>
#include <linux/ptrace.h>
#include <linux/sched/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "base/counters.h"
#include "base/rcu.h"
#include "compat/compat.h"
#include "process/jit.h"

#define MAX_RETIRED SZ_16M

/* Sorted by address. It never changes once it is published, so forks share it. */
struct ranges {
	struct rcu_head rcu;
	refcount_t users;
	u32 count;
	struct sfu_jit_range items[];
};

struct registry {
	struct hlist_node by_mm;
	struct mm_struct *mm;
	struct ranges __rcu *ranges; /* NULL at first */
	unsigned int nr_lifetime_pages;
	size_t retired; /* bytes given to RCU since the process last waited for it */
	struct rcu_head rcu;
};

static DEFINE_SPINLOCK(registries_lock); /* guards changes to these two */
static DEFINE_READ_MOSTLY_HASHTABLE(registries, 8);
static unsigned int nr_registries;

unsigned int sfu_jit_count(void)
{
	return READ_ONCE(nr_registries);
}

static struct registry *find_registry(struct mm_struct *mm)
{
	struct registry *registry;

	hash_for_each_possible_rcu(registries, registry, by_mm,
				   (unsigned long)mm, rcu_read_lock_any_held())
		if (registry->mm == mm)
			return registry;
	return NULL;
}

static struct registry *locked_registry(struct mm_struct *mm)
{
	struct registry *registry;

	rcu_read_lock();
	registry = find_registry(mm);
	rcu_read_unlock();
	return registry;
}

static struct ranges *locked_ranges(const struct registry *registry)
{
	return registry ? rcu_dereference_protected(registry->ranges, true) :
			  NULL;
}

/* How many of @ranges end at or below @address. */
static u32 count_below(const struct ranges *ranges, u64 address)
{
	u32 low = 0, high = ranges ? ranges->count : 0;

	while (low < high) {
		u32 middle = (low + high) / 2;
		const struct sfu_jit_range *item = &ranges->items[middle];

		if (item->start + item->size <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The first of @ranges that overlaps @size bytes at @start. */
static const struct sfu_jit_range *overlap(const struct ranges *ranges,
					   u64 start, u64 size)
{
	u32 index = count_below(ranges, start);

	if (!ranges || index == ranges->count ||
	    ranges->items[index].start >= start + size)
		return NULL;
	return &ranges->items[index];
}

const struct sfu_jit_range *sfu_jit_find(struct mm_struct *mm, u64 address)
{
	const struct registry *registry = find_registry(mm);

	return registry ?
		       overlap(sfu_dereference(registry->ranges), address, 1) :
		       NULL;
}

/* A tracer has passed ptrace's checks, and can already read the thread's memory. */
int sfu_jit_query(struct sfu_jit_query *query)
{
	const struct sfu_jit_range *found = NULL;
	struct task_struct *task;
	bool is_tracer;

	if (query->reserved)
		return -EINVAL;
	rcu_read_lock();
	task = pid_task(find_vpid(query->tid), PIDTYPE_PID);
	is_tracer = task && ptrace_parent(task) == current;
	if (is_tracer)
		found = sfu_jit_find(READ_ONCE(task->mm), query->range.start);
	if (found)
		query->range = *found;
	rcu_read_unlock();
	return found ? 0 : is_tracer ? -ENOENT : -ESRCH;
}

static void put_ranges(struct ranges *ranges)
{
	if (ranges && refcount_dec_and_test(&ranges->users))
		kvfree_rcu(ranges, rcu);
}

static struct registry *add_registry(struct mm_struct *mm,
				     struct ranges *inherited)
{
	struct registry *registry =
		kzalloc(sizeof(*registry), GFP_KERNEL_ACCOUNT);

	if (!registry) {
		sfu_count(allocations_failed);
		return NULL;
	}
	mmgrab(mm);
	registry->mm = mm;
	if (inherited)
		refcount_inc(&inherited->users);
	RCU_INIT_POINTER(registry->ranges, inherited);
	spin_lock(&registries_lock);
	hash_add_rcu(registries, &registry->by_mm, (unsigned long)mm);
	WRITE_ONCE(nr_registries, nr_registries + 1);
	spin_unlock(&registries_lock);
	return registry;
}

static void remove_registry(struct registry *registry)
{
	spin_lock(&registries_lock);
	hash_del_rcu(&registry->by_mm);
	WRITE_ONCE(nr_registries, nr_registries - 1);
	spin_unlock(&registries_lock);
	put_ranges(locked_ranges(registry));
	mmdrop(registry->mm);
	kfree_rcu(registry, rcu);
}

/* In a fork, @vma still points at the parent's registry, which is locked too. */
static void open_lifetime_page(struct vm_area_struct *vma)
{
	struct registry *registry = locked_registry(vma->vm_mm);

	if (!registry)
		registry = add_registry(vma->vm_mm,
					locked_ranges(vma->vm_private_data));
	if (registry)
		registry->nr_lifetime_pages++;
	vma->vm_private_data = registry;
}

static void close_lifetime_page(struct vm_area_struct *vma)
{
	struct registry *registry = vma->vm_private_data;

	/* A fork that fails can close a copy that it has not opened. */
	if (registry && registry == locked_registry(vma->vm_mm) &&
	    !--registry->nr_lifetime_pages)
		remove_registry(registry);
}

static const struct vm_operations_struct lifetime_page_operations = {
	.open = open_lifetime_page,
	.close = close_lifetime_page,
};

int sfu_jit_mmap(struct file *device, struct vm_area_struct *vma)
{
	if (vma->vm_flags & (VM_ACCESS_FLAGS | VM_MAYSHARE))
		return -EINVAL;
	vma->vm_private_data = NULL;
	open_lifetime_page(vma);
	if (!vma->vm_private_data)
		return -ENOMEM;
	vma->vm_ops = &lifetime_page_operations;
	return 0;
}

/* Inserts @added at @index, or if @added is NULL removes the range there. */
static int replace_ranges(struct registry *registry, u32 index,
			  const struct sfu_jit_range *added)
{
	struct ranges *old = locked_ranges(registry), *ranges;
	u32 i, old_count = old ? old->count : 0;
	size_t size = struct_size(ranges, items, old_count + 1);

	ranges = kvmalloc(size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!ranges) {
		sfu_count(allocations_failed);
		return -ENOMEM;
	}
	refcount_set(&ranges->users, 1);
	ranges->count = 0;
	for (i = 0; i <= old_count; i++) {
		if (i == index && added)
			ranges->items[ranges->count++] = *added;
		if (i < old_count && (i != index || added))
			ranges->items[ranges->count++] = old->items[i];
	}
	rcu_assign_pointer(registry->ranges, ranges);
	put_ranges(old);
	registry->retired += size;
	return 0;
}

static int check_addresses(u64 start, u64 size)
{
	if (!size)
		return -EINVAL;
	if (start + size < start)
		return -EOVERFLOW;
	return start + size > sfu_user_address_end() ? -EFAULT : 0;
}

static enum sfu_error read_user(void *table, u64 offset, void *to, u32 size)
{
	const u8 __user *from = u64_to_user_ptr(*(u64 *)table);

	return copy_from_user(to, from + offset, size) ? SFU_ERR_UNREADABLE :
							 SFU_OK;
}

/* This only reports mistakes early. The table can change, so walks check it too. */
static int check_table(u64 address, u64 size)
{
	const struct sfu_source source = { .size = size,
					   .read = read_user,
					   .context = &address };
	struct sfu_sframe sframe;
	enum sfu_error error = sfu_sframe_open(&sframe, &source, address);

	if (error == SFU_ERR_UNREADABLE)
		return -EFAULT;
	return error || sframe.arch != SFU_HOST_ARCH ? -EBADMSG : 0;
}

static int check_request(const struct sfu_jit_range *range)
{
	u32 shift = range->slice_shift;
	int err;

	if (range->reserved || range->directory % sizeof(u64) ||
	    (range->directory ? shift < SFU_MIN_SLICE_SHIFT || shift > 63 :
				shift))
		return -EINVAL;
	err = check_addresses(range->start, range->size);
	if (!err && range->directory)
		err = check_addresses(range->directory,
				      8 * (2 + ((range->size - 1) >> shift)));
	return err ?: check_table(range->sframe, range->sframe_size);
}

static bool is_mapped(struct mm_struct *mm, u64 start, u64 end)
{
	VMA_ITERATOR(vmas, mm, start);
	struct vm_area_struct *vma;

	for_each_vma_range(vmas, vma, end) {
		if (vma->vm_start > start)
			break;
		start = vma->vm_end;
	}
	return start >= end;
}

/* Returns -EAGAIN if all that is missing is a lifetime page. */
static int insert(struct mm_struct *mm, const struct sfu_jit_range *added)
{
	struct registry *registry = locked_registry(mm);
	const struct ranges *ranges = locked_ranges(registry);

	mmap_assert_write_locked(mm);
	if (!is_mapped(mm, added->start, added->start + added->size))
		return -ENXIO;
	if (overlap(ranges, added->start, added->size))
		return -EEXIST;
	if (ranges && ranges->count == SFU_MAX_REGISTRATIONS) {
		sfu_count(registrations_over_limit);
		pr_info_ratelimited("process %d has too many registrations\n",
				    current->tgid);
		return -ENOSPC;
	}
	if (!registry)
		return -EAGAIN;
	return replace_ranges(registry, count_below(ranges, added->start),
			      added);
}

/* Keeps one process from replacing its array faster than RCU can free them. */
static void unlock_and_throttle(struct mm_struct *mm)
{
	struct registry *registry = locked_registry(mm);
	bool throttle = registry && registry->retired > MAX_RETIRED;

	if (throttle)
		registry->retired = 0;
	mmap_write_unlock(mm);
	if (throttle)
		synchronize_rcu();
}

static int lock_and_insert(const struct sfu_jit_range *added)
{
	int err = mmap_write_lock_killable(current->mm);

	if (err)
		return err;
	err = insert(current->mm, added);
	unlock_and_throttle(current->mm);
	return err;
}

int sfu_jit_register(struct file *device, const struct sfu_jit_range *range)
{
	int err = check_request(range) ?: lock_and_insert(range);
	unsigned long lifetime_page;

	if (err != -EAGAIN)
		return err;
	lifetime_page = vm_mmap(device, 0, PAGE_SIZE, PROT_NONE, MAP_PRIVATE, 0);
	return IS_ERR_VALUE(lifetime_page) ? lifetime_page :
					     lock_and_insert(range);
}

int sfu_jit_unregister(u64 start)
{
	int err = mmap_write_lock_killable(current->mm);
	const struct sfu_jit_range *found;
	struct registry *registry;
	struct ranges *ranges;

	if (err)
		return err;
	registry = locked_registry(current->mm);
	ranges = locked_ranges(registry);
	found = overlap(ranges, start, 1);
	err = -ENOENT;
	if (found && found->start == start)
		err = replace_ranges(registry, found - ranges->items, NULL);
	unlock_and_throttle(current->mm);
	return err;
}
