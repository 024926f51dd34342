// SPDX-License-Identifier: GPL-2.0-only
/*
 * A ring has one writing CPU, so a sample is written on the CPU that took it,
 * with interrupts off. That also stands in for a lock: a slot goes from HELD to
 * WRITTEN only there, and an NMI touches free slots only.
 *
 * No reference is taken. The event is alive while the slot is HELD, because
 * freeing it flushes first. So is the task, which cannot get past its task_work
 * without writing the slot.
 */
#include <linux/cpuhotplug.h>
#include <linux/cred.h>
#include <linux/irq_work.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>
#include <linux/trace_events.h>

#include "compat/symbols.h"
#include "defer.h"
#include "leaf.h"
#include "output.h"
#include "sample.h"
#include "stats.h"
#include "task_set.h"

#define SLOTS_PER_CPU 32
#define RECORD_ROOM 3584

enum slot_state { FREE, FILLING, HELD, WRITTEN };

struct slot {
	struct callback_head work;
	int state;
	int cpu;
	bool from_nmi, nested, marks_leaf;
	uid_t user;
	struct task_struct *task;
	struct perf_event *event; /* the one that owns the ring */
	u64 exec_id;
	ktime_t deadline;
	u32 max_frames;
	/* Offsets of the chain's length, its user frames and its end. */
	u16 count_at, frames_at, rest_at;
	struct pt_regs regs;
	struct sfu_resume_point miss; /* only for a sample from an NMI */
	union {
		struct perf_event_header header;
		u8 record[RECORD_ROOM];
	};
};

struct shelf {
	struct slot *slots;
	bool open;
	struct perf_event *disabling; /* only compared */
	struct irq_work irq_work;
	struct hrtimer timer;
};

static DEFINE_PER_CPU(struct shelf, shelves);
static int hotplug_state;

/*
 * Finishing a sample can cause samples. Those are held too, but the ones that
 * they cause are not, or the task might never get back to user mode. These are
 * the tasks that are finishing a sample of either kind.
 */
static struct sfu_task_set finishing, finishing_nested;

#define for_each_slot(slot, shelf)                                         \
	for (slot = (shelf)->slots; slot < (shelf)->slots + SLOTS_PER_CPU; \
	     slot++)

/* With the user frames in @frames instead of its own. */
static void write_record(struct slot *slot, const void *frames, u32 frames_size)
{
	u32 rest_size = slot->header.size - slot->rest_at;
	u64 *count = (u64 *)(slot->record + slot->count_at);
	struct perf_output_handle handle;
	struct perf_sample_data data;

	slot->header.size = slot->frames_at + frames_size + rest_size;
	*count = (slot->frames_at + frames_size - slot->count_at) / 8 - 1;
	perf_sample_data_init(&data, 0, 0);
	rcu_read_lock();
	if (!sfu_perf_output_begin(&handle, &data, slot->event,
				   slot->header.size)) {
		sfu_perf_output_copy(&handle, slot->record, slot->frames_at);
		sfu_perf_output_copy(&handle, frames, frames_size);
		sfu_perf_output_copy(&handle, slot->record + slot->rest_at,
				     rest_size);
		sfu_perf_output_end(&handle);
	}
	rcu_read_unlock();
}

static void write_as_taken(struct slot *slot)
{
	write_record(slot, slot->record + slot->frames_at,
		     slot->rest_at - slot->frames_at);
}

static void free_slot(struct slot *slot)
{
	/* Pairs with the cmpxchg() in claim_slot(). */
	smp_store_release(&slot->state, FREE);
	module_put(THIS_MODULE);
}

/* Writes the sample as it is. A task that has begun on it frees the slot. */
static void give_up(struct slot *slot)
{
	write_as_taken(slot);
	if (sfu_task_work_cancel(slot->task, &slot->work))
		free_slot(slot);
	else
		smp_store_release(&slot->state, WRITTEN); /* see finish() */
}

struct result {
	struct slot *slot;
	const struct sfu_trace *trace;
};

static void write_result(void *argument)
{
	const struct result *result = argument;
	const struct sfu_trace *trace = result->trace;
	struct slot *slot = result->slot;

	if (READ_ONCE(slot->state) != HELD)
		return;
	if (trace->nr_frames) {
		write_record(slot, trace->frames, 8 * trace->nr_frames);
		sfu_count(held_completed);
		if (trace->end == SFU_END_ROOT)
			sfu_count(held_whole);
	} else {
		write_as_taken(slot);
		sfu_count(held_flushed);
	}
	WRITE_ONCE(slot->state, WRITTEN);
}

/*
 * After an NMI, a few user instructions can run before the irq_work does. They
 * may replace the innermost frames, but cannot get past a page that is missing.
 * So the frames that were found stand, and the walk goes on from the miss.
 */
static void walk_again(struct slot *slot, struct sfu_trace *trace,
		       unsigned long deadline)
{
	struct pt_regs *now = task_pt_regs(current), *then = &slot->regs;
	size_t found = slot->miss.frame * sizeof(u64);

	if (!slot->from_nmi ||
	    (instruction_pointer(now) == instruction_pointer(then) &&
	     user_stack_pointer(now) == user_stack_pointer(then))) {
		sfu_sample_patiently(then, NULL, trace, deadline);
	} else if (found && user_stack_pointer(now) <= slot->miss.sp &&
		   slot->miss.frame <= trace->max_frames &&
		   found <= slot->rest_at - slot->frames_at) {
		memcpy(trace->frames, slot->record + slot->frames_at, found);
		sfu_sample_patiently(then, &slot->miss, trace, deadline);
	}
}

static bool runs_same_program(const struct slot *slot)
{
	return current->mm && !(current->flags & PF_EXITING) &&
	       current->self_exec_id == slot->exec_id;
}

/* In task_work. */
static void finish(struct callback_head *work)
{
	struct slot *slot = container_of(work, struct slot, work);
	struct sfu_trace trace = { .max_frames = slot->max_frames };
	s64 left_ns = ktime_to_ns(ktime_sub(slot->deadline, ktime_get()));
	struct result result = { slot, &trace };
	struct sfu_task_set *set = slot->nested ? &finishing_nested :
						  &finishing;
	int way = sfu_task_set_join(set);

	if (left_ns > 0 && runs_same_program(slot))
		trace.frames = kvmalloc_array(trace.max_frames, sizeof(u64),
					      GFP_KERNEL | __GFP_NOWARN);
	if (trace.frames)
		walk_again(slot, &trace, jiffies + nsecs_to_jiffies(left_ns));
	if (slot->marks_leaf)
		sfu_mark_leaf_caller(trace.frames, trace.nr_frames, &slot->regs);
	/* Pairs with give_up(). A CPU gives up on all before it goes offline. */
	if (smp_load_acquire(&slot->state) == HELD)
		smp_call_function_single(slot->cpu, write_result, &result, 1);
	kvfree(trace.frames);
	sfu_task_set_leave(set, way);
	free_slot(slot);
}

/* Returns the next deadline. */
static ktime_t tend(struct shelf *shelf)
{
	ktime_t now = ktime_get(), next = KTIME_MAX;
	struct slot *slot;

	for_each_slot(slot, shelf) {
		if (READ_ONCE(slot->state) != HELD)
			continue;
		if (slot->deadline <= now) {
			sfu_count(held_expired);
			give_up(slot);
		} else {
			next = min(next, slot->deadline);
		}
	}
	return next;
}

static void after_hold(struct irq_work *work)
{
	struct shelf *shelf = container_of(work, struct shelf, irq_work);
	ktime_t next = tend(shelf);

	if (next != KTIME_MAX)
		hrtimer_start(&shelf->timer, next, HRTIMER_MODE_ABS_PINNED_HARD);
}

static enum hrtimer_restart at_deadline(struct hrtimer *timer)
{
	ktime_t next = tend(container_of(timer, struct shelf, timer));

	if (next == KTIME_MAX)
		return HRTIMER_NORESTART;
	hrtimer_set_expires(timer, next);
	return HRTIMER_RESTART;
}

/* The task is about to sleep, perhaps for longer than the recording lasts. */
static bool is_context_switch(struct perf_event *event)
{
	if (event->attr.type == PERF_TYPE_SOFTWARE)
		return event->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES;
#ifdef CONFIG_EVENT_TRACING
	if (event->attr.type == PERF_TYPE_TRACEPOINT && event->tp_event)
		return !strcmp(trace_event_name(event->tp_event) ?: "",
			       "sched_switch");
#endif
	return false;
}

/*
 * A flush comes just before an event and its children are disabled, under their
 * child_mutex. A sample held in between could miss the reader's last look.
 */
static bool is_ending(struct shelf *shelf, struct perf_event *owner)
{
	if (shelf->disabling == owner) {
		if (mutex_is_locked(&owner->child_mutex))
			return true;
		shelf->disabling = NULL;
	}
	return !atomic_long_read(&owner->refcount);
}

static u32 chain_offset(const struct perf_event *event)
{
	const u64 words =
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
		PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
		PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
	u64 type = event->attr.sample_type;

	return sizeof(struct perf_event_header) + 8 * hweight64(type & words) +
	       (type & PERF_SAMPLE_READ ? event->read_size : 0);
}

/* Finds the user part of the chain in the record, and how long it may grow. */
static bool locate_frames(struct slot *slot, const struct perf_event *event,
			  const struct perf_callchain_entry *chain)
{
	u32 at = chain_offset(event), size = 8 * (chain->nr + 1);
	u32 marker, nr_kernel = 0, room;

	for (marker = 0; marker < chain->nr; marker++) {
		if (chain->ip[marker] == PERF_CONTEXT_USER)
			break;
		nr_kernel += chain->ip[marker] < PERF_CONTEXT_MAX;
	}
	if (marker + 1 >= chain->nr || at + size > slot->header.size ||
	    memcmp(slot->record + at, chain, size) ||
	    chain->ip[marker + 1] != instruction_pointer(&slot->regs) ||
	    nr_kernel >= event->attr.sample_max_stack)
		return false;
	slot->count_at = at;
	slot->frames_at = at + 8 * (marker + 2);
	slot->rest_at = at + size;
	room = U16_MAX - (slot->header.size - slot->rest_at) - slot->frames_at;
	slot->max_frames =
		min(event->attr.sample_max_stack - nr_kernel, room / 8);
	return true;
}

/*
 * A task keeps its slot for as long as a fault takes, which its user may decide.
 * So a user gets only three quarters of what the others have left.
 */
static bool has_used_share(struct shelf *shelf, uid_t user)
{
	unsigned int used = 0, unused = 0;
	struct slot *slot;

	if (!user)
		return false;
	for_each_slot(slot, shelf) {
		if (READ_ONCE(slot->state) == FREE)
			unused++;
		else
			used += slot->user == user;
	}
	return used >= 3 * unused;
}

static struct slot *claim_slot(struct shelf *shelf)
{
	uid_t user = __kuid_val(current_uid());
	struct slot *slot;

	if (has_used_share(shelf, user))
		goto none;
	for_each_slot(slot, shelf) {
		if (READ_ONCE(slot->state) == FREE &&
		    cmpxchg(&slot->state, FREE, FILLING) == FREE) {
			slot->user = user;
			return slot;
		}
	}
none:
	sfu_count(held_no_slot);
	return NULL;
}

static bool fill(struct slot *slot, struct perf_event *event,
		 struct perf_event_header *header,
		 struct perf_sample_data *data, struct pt_regs *regs)
{
	/* While there is room left, perf writes to a handle without a ring. */
	struct perf_output_handle handle = { .event = event,
					     .addr = slot->record,
					     .size = RECORD_ROOM };

	slot->regs = *regs;
	sfu_perf_output_sample(&handle, header, data, event);
	if (!locate_frames(slot, event, data->callchain))
		return false;
	slot->event = event->parent ?: event;
	slot->task = current;
	slot->exec_id = current->self_exec_id;
	slot->cpu = smp_processor_id();
	slot->from_nmi = in_nmi();
	if (slot->from_nmi)
		slot->miss = *this_cpu_ptr(&sfu_last_nmi_miss);
	slot->nested = sfu_task_set_has_current(&finishing);
	slot->marks_leaf = sfu_perf_adds_leaf_caller(event);
	init_task_work(&slot->work, finish);
	slot->deadline = ktime_get_mono_fast_ns() +
			 (u64)READ_ONCE(sfu_params.defer_ms) * NSEC_PER_MSEC;
	return true;
}

static bool hold(struct shelf *shelf, struct perf_event *event,
		 struct perf_event_header *header,
		 struct perf_sample_data *data, struct pt_regs *regs)
{
	struct slot *slot;

	if (!shelf->open || event->cpu != smp_processor_id() ||
	    is_ending(shelf, event->parent ?: event) ||
	    !try_module_get(THIS_MODULE))
		return false;
	slot = claim_slot(shelf);
	if (!slot) {
		module_put(THIS_MODULE);
		return false;
	}
	if (!fill(slot, event, header, data, regs) ||
	    sfu_task_work_add(&slot->work)) {
		free_slot(slot);
		return false;
	}
	smp_store_release(&slot->state, HELD); /* after its contents */
	sfu_count(samples_held);
	/*
	 * We may be inside the timer code, so the timer is set from there. After
	 * an NMI, that interrupt also takes the task to its work.
	 */
	irq_work_queue(&shelf->irq_work);
	return true;
}

bool sfu_defer_hold(struct perf_event *event, struct perf_event_header *header,
		    struct perf_sample_data *data, struct pt_regs *regs)
{
	unsigned long flags;
	bool held;

	if (!user_mode(regs))
		regs = task_pt_regs(current);
	if (!READ_ONCE(sfu_params.defer_ms) || !sfu_can_walk(regs) ||
	    current->flags & PF_EXITING || current->in_execve ||
	    header->size >= RECORD_ROOM || is_context_switch(event) ||
	    sfu_task_set_has_current(&finishing_nested))
		return false;
	local_irq_save(flags);
	held = hold(this_cpu_ptr(&shelves), event, header, data, regs);
	local_irq_restore(flags);
	return held;
}

/* For all events if @owner is NULL. */
static void flush_here(void *owner)
{
	struct shelf *shelf = this_cpu_ptr(&shelves);
	struct slot *slot;

	if (!shelf->open)
		return;
	for_each_slot(slot, shelf) {
		if (READ_ONCE(slot->state) == HELD &&
		    (!owner || slot->event == owner)) {
			sfu_count(held_flushed);
			give_up(slot);
		}
	}
}

static void flush_for_disable(void *owner)
{
	this_cpu_write(shelves.disabling, owner);
	flush_here(owner);
}

void sfu_defer_flush(struct perf_event *event, bool disabling)
{
	if (sfu_defer_applies(event))
		smp_call_function_single(event->cpu,
					 disabling ? flush_for_disable :
						     flush_here,
					 event->parent ?: event, 1);
}

/* For a task that is exiting, finish() only writes, and does not sleep. */
void sfu_defer_flush_exiting(void)
{
	struct callback_head *work;

	while (current->flags & PF_EXITING &&
	       (work = sfu_task_work_take(finish)))
		finish(work);
}

static int open_shelf(unsigned int cpu)
{
	struct shelf *shelf = per_cpu_ptr(&shelves, cpu);

	if (!shelf->slots)
		shelf->slots = kvzalloc_node(SLOTS_PER_CPU * sizeof(struct slot),
					     GFP_KERNEL | __GFP_NOWARN,
					     cpu_to_node(cpu));
	/* That CPU does without deferral, rather than fail to come up. */
	if (!shelf->slots) {
		sfu_count(allocations_failed);
		return 0;
	}
	shelf->irq_work = IRQ_WORK_INIT_HARD(after_hold);
	sfu_hrtimer_setup(&shelf->timer, at_deadline,
			  HRTIMER_MODE_ABS_PINNED_HARD);
	barrier();
	WRITE_ONCE(shelf->open, true);
	return 0;
}

static int close_shelf(unsigned int cpu)
{
	struct shelf *shelf = per_cpu_ptr(&shelves, cpu);
	struct slot *slot;

	if (!shelf->open)
		return 0;
	local_irq_disable();
	WRITE_ONCE(shelf->open, false);
	barrier();
	for_each_slot(slot, shelf)
		if (READ_ONCE(slot->state) == HELD)
			give_up(slot);
	local_irq_enable();
	irq_work_sync(&shelf->irq_work);
	hrtimer_cancel(&shelf->timer);
	return 0;
}

int sfu_defer_start(void)
{
	int state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN,
				      KBUILD_MODNAME ":defer", open_shelf,
				      close_shelf);

	hotplug_state = max(state, 0);
	return min(state, 0);
}

void sfu_defer_stop(void)
{
	if (hotplug_state)
		cpuhp_remove_state(hotplug_state);
	hotplug_state = 0;
}

bool sfu_defer_release(void)
{
	struct slot *slot;
	int cpu;

	for_each_possible_cpu(cpu) {
		struct shelf *shelf = per_cpu_ptr(&shelves, cpu);

		if (!shelf->slots)
			continue;
		for_each_slot(slot, shelf) {
			/* Pairs with free_slot(). */
			if (smp_load_acquire(&slot->state) != FREE)
				return false;
		}
		kvfree(shelf->slots);
		shelf->slots = NULL;
	}
	return true;
}
