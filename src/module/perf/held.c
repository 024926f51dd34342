// SPDX-License-Identifier: GPL-2.0-only
/*
 * A perf ring has one writer: the CPU that it is tied to, or else its thread. So a
 * held record is written on that CPU, or in that thread, or while the scheduler
 * keeps that thread off every CPU.
 *
 * A record takes no reference to its event. Freeing the event writes it first.
 */
#include <linux/hash.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>

#include "base/counters.h"
#include "base/params.h"
#include "compat/symbols.h"
#include "compat/thread.h"
#include "perf/held.h"

#define PROCESS_BITS 10
#define DISABLING_BITS 6

/* One for each CPU. */
struct hold_queue {
	/* Guards @records, and is held while one is written. */
	raw_spinlock_t lock;
	struct list_head records; /* oldest first */
	struct llist_head arrivals; /* the sampling path takes no lock */
	atomic_t nr_unwritten; /* including those being filled */
	atomic_t nr_filling;
	bool closed;
};

static DEFINE_PER_CPU_ALIGNED(struct hold_queue, hold_queues);

/* By a hash of the process and the profiler. A collision only delays an exit record. */
static atomic_t unwritten_samples[1 << PROCESS_BITS];
/* Events that were disabled lately; only compared. */
static struct perf_event *disabling[1 << DISABLING_BITS];

static atomic_t *samples_of_current(struct perf_event *owner)
{
	unsigned long profiler = (unsigned long)READ_ONCE(owner->owner);

	return &unwritten_samples[hash_long(profiler + current->tgid,
					    PROCESS_BITS)];
}

bool sfu_held_has_samples(struct perf_event *event)
{
	return atomic_read(samples_of_current(event->parent ?: event));
}

bool sfu_held_any(int cpu)
{
	return atomic_read(&per_cpu(hold_queues, cpu).nr_unwritten);
}

/*
 * Our flush runs just before perf disables an event and its children, under
 * child_mutex. A record held in between could be written after the profiler has
 * read the ring for the last time.
 */
static bool is_being_disabled(struct perf_event *event)
{
	struct perf_event **slot = &disabling[hash_ptr(event, DISABLING_BITS)];

	if (READ_ONCE(*slot) != event)
		return false;
	if (mutex_is_locked(&event->child_mutex))
		return true;
	cmpxchg(slot, event, NULL);
	return false;
}

/*
 * An event that is tied to a thread hangs up when that thread and all its heirs have
 * exited. A profiler may then unmap the ring.
 */
static bool may_hang_up(struct perf_event *owner)
{
	return owner->hw.target &&
	       READ_ONCE(owner->hw.target->flags) & PF_EXITING;
}

static bool ring_is_ending(struct perf_event *owner)
{
	return !atomic_long_read(&owner->refcount) ||
	       is_being_disabled(owner) ||
	       is_being_disabled(READ_ONCE(owner->group_leader)) ||
	       (current->flags & PF_EXITING && may_hang_up(owner));
}

static void end_filling(struct hold_queue *queue)
{
	atomic_dec_return_release(&queue->nr_filling); /* pairs with flush() */
}

struct sfu_held *sfu_held_begin(struct perf_event *event, size_t size,
				bool *is_ending)
{
	struct hold_queue *queue = this_cpu_ptr(&hold_queues);
	struct perf_event *owner = event->parent ?: event;
	struct sfu_held *held = NULL;
	struct sfu_piece piece;

	atomic_inc(&queue->nr_filling);
	atomic_inc(&queue->nr_unwritten);
	smp_mb__after_atomic(); /* pairs with flush() */
	*is_ending = READ_ONCE(queue->closed) ||
		     READ_ONCE(event->state) == PERF_EVENT_STATE_OFF ||
		     ring_is_ending(owner);
	if (!*is_ending)
		held = sfu_pool_take(&piece, struct_size(held, record, size),
				     smp_processor_id());
	if (!held) {
		atomic_dec(&queue->nr_unwritten);
		end_filling(queue);
		return NULL;
	}
	memset(held, 0, offsetof(struct sfu_held, regs));
	refcount_set(&held->users, 1);
	held->piece = piece;
	held->per_thread = event->cpu < 0;
	held->cpu = smp_processor_id();
	held->event = owner;
	held->task = current;
	held->nr_samples = samples_of_current(owner);
	held->deadline = jiffies +
			 msecs_to_jiffies(READ_ONCE(sfu_params.defer_ms));
	return held;
}

void sfu_held_commit(struct sfu_held *held, enum sfu_wait waits_for)
{
	struct hold_queue *queue = this_cpu_ptr(&hold_queues);

	held->waits_for = waits_for;
	get_task_struct(current);
	if (waits_for != SFU_FOR_SAMPLES)
		atomic_inc(held->nr_samples);
	llist_add(&held->arrival, &queue->arrivals);
	end_filling(queue);
}

void sfu_held_abort(struct sfu_held *held)
{
	struct hold_queue *queue = this_cpu_ptr(&hold_queues);

	sfu_pool_give_back(&held->piece);
	atomic_dec(&queue->nr_unwritten);
	end_filling(queue);
}

static struct hold_queue *lock_queue(int cpu, unsigned long *flags)
	__acquires(&queue->lock)
{
	struct hold_queue *queue = per_cpu_ptr(&hold_queues, cpu);
	struct llist_node *arrivals;
	struct sfu_held *held;

	raw_spin_lock_irqsave(&queue->lock, *flags);
	arrivals = llist_reverse_order(llist_del_all(&queue->arrivals));
	llist_for_each_entry(held, arrivals, arrival)
		list_add_tail(&held->node, &queue->records);
	return queue;
}

void sfu_held_put(struct sfu_held *held)
{
	struct hold_queue *queue;
	unsigned long flags;

	if (!refcount_dec_and_test(&held->users))
		return;
	queue = lock_queue(held->cpu, &flags);
	list_del(&held->node);
	raw_spin_unlock_irqrestore(&queue->lock, flags);
	if (held->copy_piece.pool)
		sfu_code_map_put(held->copy.map);
	put_task_struct(held->task);
	sfu_pool_give_back(&held->copy_piece);
	sfu_pool_give_back(&held->piece);
}

struct sfu_held *sfu_held_next(int cpu, struct sfu_held *last,
			       sfu_held_match *match, void *argument)
{
	struct sfu_held *held, *found = NULL;
	unsigned long flags;
	struct hold_queue *queue = lock_queue(cpu, &flags);

	held = list_prepare_entry(last, &queue->records, node);
	list_for_each_entry_continue(held, &queue->records, node) {
		if (!held->written && match(held, argument)) {
			refcount_inc(&held->users);
			found = held;
			break;
		}
	}
	raw_spin_unlock_irqrestore(&queue->lock, flags);
	if (last)
		sfu_held_put(last);
	return found;
}

static void copy_to_ring(struct sfu_held *held, const struct sfu_trace *trace)
{
	struct perf_event_header *header = (void *)held->record;
	u32 before = header->size, frames_size = 0, rest_size = 0;
	struct perf_output_handle handle;
	struct perf_sample_data data;

	if (trace) {
		before = held->frames_at;
		frames_size = trace->nr_frames * sizeof(u64);
		rest_size = header->size - held->rest_at;
		header->size = before + frames_size + rest_size;
		*(u64 *)(held->record + held->count_at) =
			(before + frames_size - held->count_at) / sizeof(u64) -
			1;
	}
	perf_sample_data_init(&data, 0, 0);
	rcu_read_lock();
	if (!sfu_perf_output_begin(&handle, &data, held->event, header->size)) {
		sfu_perf_output_copy(&handle, held->record, before);
		if (trace) {
			sfu_perf_output_copy(&handle, trace->frames,
					     frames_size);
			sfu_perf_output_copy(&handle,
					     held->record + held->rest_at,
					     rest_size);
		}
		sfu_perf_output_end(&handle);
	}
	rcu_read_unlock();
}

static void count_sample(struct sfu_held *held, const struct sfu_trace *trace)
{
	bool late = time_after_eq(jiffies, held->deadline);

	atomic_dec(held->nr_samples);
	/* A copy is walked at the deadline even if its table has not come. */
	if (late && (!trace || trace->wants_table))
		sfu_count(held_expired);
	else if (trace)
		sfu_count(held_completed);
	else
		sfu_count(held_flushed);
	if (trace && trace->end == SFU_END_ROOT) {
		sfu_count(held_whole);
		if (trace->nr_guessed)
			sfu_count(held_whole_guessed);
	}
}

struct writing {
	struct sfu_held *held;
	const struct sfu_trace *trace;
	bool came_first;
};

/* As the ring's writer. */
static void write_once(void *argument)
{
	struct writing *writing = argument;
	struct sfu_held *held = writing->held;
	unsigned long flags;
	struct hold_queue *queue = lock_queue(held->cpu, &flags);

	if (!held->written) {
		copy_to_ring(held, writing->trace);
		if (READ_ONCE(held->waits_for) != SFU_FOR_SAMPLES)
			count_sample(held, writing->trace);
		writing->came_first = true;
		/* After these, the event may be freed. */
		smp_store_release(&held->written, true);
		atomic_dec_return_release(&queue->nr_unwritten);
	}
	raw_spin_unlock_irqrestore(&queue->lock, flags);
}

static sfu_task_call_result_t write_if_off_cpu(struct task_struct *task,
					       void *argument)
{
	if (!sfu_task_is_on_cpu(task))
		write_once(argument);
	return 0;
}

/* With interrupts off. Does nothing if the ring's writer is on another CPU. */
static void try_to_write(void *argument)
{
	struct sfu_held *held = ((struct writing *)argument)->held;

	if (held->per_thread && held->task != current)
		sfu_task_call(held->task, write_if_off_cpu, argument);
	else if (held->per_thread || held->cpu == smp_processor_id())
		write_once(argument);
}

void sfu_held_write(struct sfu_held *held, const struct sfu_trace *trace)
{
	struct writing writing = { held, trace };
	unsigned long flags;

	local_irq_save(flags);
	try_to_write(&writing);
	local_irq_restore(flags);
	/* A CPU writes its records before it goes offline. Pairs with write_once(). */
	while (!smp_load_acquire(&held->written))
		smp_call_function_single(held->per_thread ?
						 task_cpu(held->task) :
						 held->cpu,
					 try_to_write, &writing, 1);
	if (!writing.came_first)
		return;
	/* A task that sleeps must keep neither the memory nor the module busy. */
	if (held->work.func && sfu_task_work_cancel(held->task, &held->work)) {
		sfu_held_put(held);
		module_put(THIS_MODULE);
	}
	sfu_held_put(held);
}

/* A record that is being filled either sees why we flush, or is seen by us. */
static void flush(int cpu, sfu_held_match *match, void *argument)
{
	struct hold_queue *queue = per_cpu_ptr(&hold_queues, cpu);
	struct sfu_held *held;

	/* The callers' barrier and these acquires pair with those noted above. */
	if (!atomic_read_acquire(&queue->nr_unwritten))
		return;
	while (atomic_read_acquire(&queue->nr_filling))
		cpu_relax();
	sfu_for_each_held(held, cpu, match, argument)
		sfu_held_write(held, NULL);
}

/* Flushes the queue of @only_cpu, or all if that is negative. */
static void flush_queues(int only_cpu, sfu_held_match *match, void *argument)
{
	int cpu;

	smp_mb(); /* pairs with sfu_held_begin() */
	if (only_cpu >= 0)
		flush(only_cpu, match, argument);
	else
		for_each_possible_cpu(cpu)
			flush(cpu, match, argument);
}

/* perf stops a group by disabling its leader alone. */
static bool is_of_event(struct sfu_held *held, void *event)
{
	return held->event == event ||
	       READ_ONCE(held->event->group_leader) == event;
}

void sfu_held_flush_event(struct perf_event *event, bool is_disabling)
{
	/* Inherited events write to their parent's ring, and are disabled after it. */
	if (event->parent)
		return;
	if (is_disabling)
		WRITE_ONCE(disabling[hash_ptr(event, DISABLING_BITS)], event);
	flush_queues(event->cpu, is_of_event, event);
}

static bool ends_with_current(struct sfu_held *held, void *unused)
{
	return held->event->hw.target == current ||
	       (held->task == current && may_hang_up(held->event));
}

void sfu_held_flush_task(void)
{
	if (sfu_thread_has_events())
		flush_queues(-1, ends_with_current, NULL);
}

static bool is_of_current_process(struct sfu_held *held, void *unused)
{
	return same_thread_group(held->task, current);
}

void sfu_held_flush_process(void)
{
	flush_queues(-1, is_of_current_process, NULL);
}

static bool is_any(struct sfu_held *held, void *unused)
{
	return true;
}

void sfu_held_flush_cpu(int cpu)
{
	flush_queues(cpu, is_any, NULL);
}

void sfu_held_set_closed(bool closed)
{
	this_cpu_write(hold_queues.closed, closed);
}

void __init sfu_held_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		raw_spin_lock_init(&per_cpu(hold_queues, cpu).lock);
		INIT_LIST_HEAD(&per_cpu(hold_queues, cpu).records);
	}
}
