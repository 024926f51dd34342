// SPDX-License-Identifier: GPL-2.0-only
/*
 * Only one CPU may write a perf ring, so a held sample is written on the CPU that
 * took it, with interrupts off. That also serves as the lock: a sample goes from
 * HELD to WRITTEN only there, and an NMI touches only FREE entries of the queue.
 *
 * A held sample takes no reference to its event or task. Freeing the event flushes
 * its samples first, and the task cannot exit without running its task_work.
 */
#include <linux/cpuhotplug.h>
#include <linux/irq_work.h>
#include <linux/module.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>
#include <linux/trace_events.h>

#include "base/counters.h"
#include "base/params.h"
#include "compat/symbols.h"
#include "perf/arm64_lr.h"
#include "perf/deferred.h"
#include "perf/task_set.h"

#define SAMPLES_PER_CPU 32
#define MAX_RECORD_SIZE 3584

enum sample_state { FREE, FILLING, HELD, WRITTEN };

struct held_sample {
	struct callback_head work;
	int state;
	int cpu;
	bool from_nmi, inserts_lr;
	bool nested; /* taken while its task was completing another sample */
	uid_t user;
	struct task_struct *task;
	struct perf_event *event; /* the one that owns the ring */
	u64 exec_id;
	ktime_t deadline;
	u32 max_frames;
	/* Offsets in @record of the callchain's length, user frames and end. */
	u16 count_at, frames_at, rest_at;
	struct pt_regs regs;
	struct sfu_resume_point resume; /* only for a sample from an NMI */
	union {
		struct perf_event_header header;
		u8 record[MAX_RECORD_SIZE];
	};
};

/* One for each CPU. */
struct hold_queue {
	struct held_sample *samples;
	bool open;
	struct perf_event *disabling; /* see is_ending(); only compared */
	struct irq_work irq_work;
	struct hrtimer timer;
};

static DEFINE_PER_CPU(struct hold_queue, hold_queues);
static int hotplug_state;

DEFINE_PER_CPU(bool, sfu_last_walk_retryable);
DEFINE_PER_CPU(struct sfu_resume_point, sfu_last_nmi_resume);

/*
 * Completing a sample runs kernel code, which can itself be sampled. Such nested
 * samples are held too, but samples nested in those are not, or the task might
 * never return to user mode. These sets say what each task is completing.
 */
static struct sfu_task_set completing, completing_nested;

#define for_each_sample(sample, queue)  \
	for (sample = (queue)->samples; \
	     sample < (queue)->samples + SAMPLES_PER_CPU; sample++)

/* Writes the sample to its ring, with @frames as its user frames. */
static void write_record(struct held_sample *sample, const void *frames,
			 u32 frames_size)
{
	u32 rest_size = sample->header.size - sample->rest_at;
	u64 *count = (u64 *)(sample->record + sample->count_at);
	struct perf_output_handle handle;
	struct perf_sample_data data;

	sample->header.size = sample->frames_at + frames_size + rest_size;
	*count = (sample->frames_at + frames_size - sample->count_at) / 8 - 1;
	perf_sample_data_init(&data, 0, 0);
	rcu_read_lock();
	if (!sfu_perf_output_begin(&handle, &data, sample->event,
				   sample->header.size)) {
		sfu_perf_output_copy(&handle, sample->record, sample->frames_at);
		sfu_perf_output_copy(&handle, frames, frames_size);
		sfu_perf_output_copy(&handle, sample->record + sample->rest_at,
				     rest_size);
		sfu_perf_output_end(&handle);
	}
	rcu_read_unlock();
}

static void write_unchanged(struct held_sample *sample)
{
	write_record(sample, sample->record + sample->frames_at,
		     sample->rest_at - sample->frames_at);
}

static void free_sample(struct held_sample *sample)
{
	/* Pairs with the cmpxchg() in claim_sample(). */
	smp_store_release(&sample->state, FREE);
	module_put(THIS_MODULE);
}

/* Writes the sample unchanged. If its task_work has started, that frees it. */
static void flush_sample(struct held_sample *sample)
{
	write_unchanged(sample);
	if (sfu_task_work_cancel(sample->task, &sample->work))
		free_sample(sample);
	else
		/* Pairs with the acquire in complete_sample(). */
		smp_store_release(&sample->state, WRITTEN);
}

struct result {
	struct held_sample *sample;
	const struct sfu_trace *trace;
};

static void write_result(void *argument)
{
	const struct result *result = argument;
	const struct sfu_trace *trace = result->trace;
	struct held_sample *sample = result->sample;

	if (READ_ONCE(sample->state) != HELD)
		return;
	if (trace->nr_frames) {
		write_record(sample, trace->frames, 8 * trace->nr_frames);
		sfu_count(held_completed);
		if (trace->end == SFU_END_ROOT)
			sfu_count(held_whole);
		if (trace->end == SFU_END_ROOT && trace->nr_guessed)
			sfu_count(held_whole_guessed);
	} else {
		write_unchanged(sample);
		sfu_count(held_flushed);
	}
	WRITE_ONCE(sample->state, WRITTEN);
}

/*
 * After an NMI, a few user instructions can run before the task_work does, and
 * they may overwrite the innermost frames. They cannot have touched the missing
 * page, so keep the frames that the NMI found and resume where it stopped.
 */
static void walk_again(struct held_sample *sample, struct sfu_trace *trace,
		       unsigned long deadline)
{
	struct pt_regs *now = task_pt_regs(current), *then = &sample->regs;
	size_t found = sample->resume.frame * sizeof(u64);

	if (!sample->from_nmi ||
	    (instruction_pointer(now) == instruction_pointer(then) &&
	     user_stack_pointer(now) == user_stack_pointer(then))) {
		sfu_unwind_faultable(then, NULL, trace, deadline);
	} else if (found && user_stack_pointer(now) <= sample->resume.sp &&
		   sample->resume.frame <= trace->max_frames &&
		   found <= sample->rest_at - sample->frames_at) {
		memcpy(trace->frames, sample->record + sample->frames_at, found);
		sfu_unwind_faultable(then, &sample->resume, trace, deadline);
	}
}

static bool runs_same_program(const struct held_sample *sample)
{
	return current->mm && !(current->flags & PF_EXITING) &&
	       current->self_exec_id == sample->exec_id;
}

/* In task_work, and may sleep. */
static void complete_sample(struct callback_head *work)
{
	struct held_sample *sample =
		container_of(work, struct held_sample, work);
	struct sfu_trace trace = { .max_frames = sample->max_frames };
	s64 left_ns = ktime_to_ns(ktime_sub(sample->deadline, ktime_get()));
	struct result result = { sample, &trace };
	struct sfu_task_set *set = sample->nested ? &completing_nested :
						    &completing;
	int way = sfu_task_set_join(set);

	if (left_ns > 0 && runs_same_program(sample))
		trace.frames = kvmalloc_array(trace.max_frames, sizeof(u64),
					      GFP_KERNEL | __GFP_NOWARN);
	if (trace.frames)
		walk_again(sample, &trace, jiffies + nsecs_to_jiffies(left_ns));
	if (sample->inserts_lr)
		sfu_match_perf_lr(trace.frames, trace.nr_frames, &sample->regs);
	/* Pairs with flush_sample(). A CPU flushes before it goes offline. */
	if (smp_load_acquire(&sample->state) == HELD)
		smp_call_function_single(sample->cpu, write_result, &result, 1);
	kvfree(trace.frames);
	sfu_task_set_leave(set, way);
	free_sample(sample);
}

/* Flushes the samples whose deadline has passed, and returns the next deadline. */
static ktime_t expire_samples(struct hold_queue *queue)
{
	ktime_t now = ktime_get(), next = KTIME_MAX;
	struct held_sample *sample;

	for_each_sample(sample, queue) {
		if (READ_ONCE(sample->state) != HELD)
			continue;
		if (sample->deadline <= now) {
			sfu_count(held_expired);
			flush_sample(sample);
		} else {
			next = min(next, sample->deadline);
		}
	}
	return next;
}

static void start_timer(struct irq_work *work)
{
	struct hold_queue *queue =
		container_of(work, struct hold_queue, irq_work);
	ktime_t next = expire_samples(queue);

	if (next != KTIME_MAX)
		hrtimer_start(&queue->timer, next, HRTIMER_MODE_ABS_PINNED_HARD);
}

static enum hrtimer_restart at_deadline(struct hrtimer *timer)
{
	ktime_t next =
		expire_samples(container_of(timer, struct hold_queue, timer));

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
 * Is @owner being disabled or freed? Our flush runs just before perf disables the
 * event and its children, under child_mutex. A sample held in between could be
 * written after the profiler has read the ring for the last time.
 */
static bool is_ending(struct hold_queue *queue, struct perf_event *owner)
{
	if (queue->disabling == owner) {
		if (mutex_is_locked(&owner->child_mutex))
			return true;
		queue->disabling = NULL;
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
static bool locate_frames(struct held_sample *sample,
			  const struct perf_event *event,
			  const struct perf_callchain_entry *chain)
{
	u32 at = chain_offset(event), size = 8 * (chain->nr + 1);
	u32 marker, nr_kernel = 0, room;

	for (marker = 0; marker < chain->nr; marker++) {
		if (chain->ip[marker] == PERF_CONTEXT_USER)
			break;
		nr_kernel += chain->ip[marker] < PERF_CONTEXT_MAX;
	}
	if (marker + 1 >= chain->nr || at + size > sample->header.size ||
	    memcmp(sample->record + at, chain, size) ||
	    chain->ip[marker + 1] != instruction_pointer(&sample->regs) ||
	    nr_kernel >= event->attr.sample_max_stack)
		return false;
	sample->count_at = at;
	sample->frames_at = at + 8 * (marker + 2);
	sample->rest_at = at + size;
	room = U16_MAX - (sample->header.size - sample->rest_at) -
	       sample->frames_at;
	sample->max_frames =
		min(event->attr.sample_max_stack - nr_kernel, room / 8);
	return true;
}

/*
 * A user can make a page fault take for ever, and so keep an entry of the queue.
 * So one user gets only three quarters of the entries that others leave free.
 */
static bool has_used_share(struct hold_queue *queue, uid_t user)
{
	unsigned int used = 0, unused = 0;
	struct held_sample *sample;

	if (!user)
		return false;
	for_each_sample(sample, queue) {
		if (READ_ONCE(sample->state) == FREE)
			unused++;
		else
			used += sample->user == user;
	}
	return used >= 3 * unused;
}

static struct held_sample *claim_sample(struct hold_queue *queue)
{
	uid_t user = __kuid_val(current_uid());
	struct held_sample *sample;

	if (has_used_share(queue, user))
		goto none;
	for_each_sample(sample, queue) {
		if (READ_ONCE(sample->state) == FREE &&
		    cmpxchg(&sample->state, FREE, FILLING) == FREE) {
			sample->user = user;
			return sample;
		}
	}
none:
	sfu_count(held_no_slot);
	return NULL;
}

static bool fill_sample(struct held_sample *sample, struct perf_event *event,
			struct perf_event_header *header,
			struct perf_sample_data *data, struct pt_regs *regs)
{
	/* Have perf write the record into our buffer: it fits, so no ring is used. */
	struct perf_output_handle handle = { .event = event,
					     .addr = sample->record,
					     .size = MAX_RECORD_SIZE };

	sample->regs = *regs;
	sfu_perf_output_sample(&handle, header, data, event);
	if (!locate_frames(sample, event, data->callchain))
		return false;
	sample->event = event->parent ?: event;
	sample->task = current;
	sample->exec_id = current->self_exec_id;
	sample->cpu = smp_processor_id();
	sample->from_nmi = in_nmi();
	if (sample->from_nmi)
		sample->resume = *this_cpu_ptr(&sfu_last_nmi_resume);
	sample->nested = sfu_task_set_has_current(&completing);
	sample->inserts_lr = sfu_perf_inserts_lr(event);
	init_task_work(&sample->work, complete_sample);
	sample->deadline = ktime_get_mono_fast_ns() +
			   (u64)READ_ONCE(sfu_params.defer_ms) * NSEC_PER_MSEC;
	return true;
}

static bool hold_sample(struct hold_queue *queue, struct perf_event *event,
			struct perf_event_header *header,
			struct perf_sample_data *data, struct pt_regs *regs)
{
	struct held_sample *sample;

	if (!queue->open || event->cpu != smp_processor_id() ||
	    is_ending(queue, event->parent ?: event) ||
	    !try_module_get(THIS_MODULE))
		return false;
	sample = claim_sample(queue);
	if (!sample) {
		module_put(THIS_MODULE);
		return false;
	}
	if (!fill_sample(sample, event, header, data, regs) ||
	    sfu_task_work_add(&sample->work)) {
		free_sample(sample);
		return false;
	}
	smp_store_release(&sample->state, HELD); /* after its contents */
	sfu_count(samples_held);
	/*
	 * We may have interrupted the timer code, so an irq_work starts the timer.
	 * After an NMI, that interrupt also makes the task run its task_work.
	 */
	irq_work_queue(&queue->irq_work);
	return true;
}

bool sfu_deferred_hold(struct perf_event *event,
		       struct perf_event_header *header,
		       struct perf_sample_data *data, struct pt_regs *regs)
{
	unsigned long flags;
	bool held;

	if (!user_mode(regs))
		regs = task_pt_regs(current);
	if (!READ_ONCE(sfu_params.defer_ms) || !sfu_can_unwind(regs) ||
	    current->flags & PF_EXITING || current->in_execve ||
	    header->size >= MAX_RECORD_SIZE || is_context_switch(event) ||
	    sfu_task_set_has_current(&completing_nested))
		return false;
	local_irq_save(flags);
	held = hold_sample(this_cpu_ptr(&hold_queues), event, header, data,
			   regs);
	local_irq_restore(flags);
	return held;
}

/* Flushes this CPU's samples of the event @owner, or of all if that is NULL. */
static void flush_here(void *owner)
{
	struct hold_queue *queue = this_cpu_ptr(&hold_queues);
	struct held_sample *sample;

	if (!queue->open)
		return;
	for_each_sample(sample, queue) {
		if (READ_ONCE(sample->state) == HELD &&
		    (!owner || sample->event == owner)) {
			sfu_count(held_flushed);
			flush_sample(sample);
		}
	}
}

static void flush_for_disable(void *owner)
{
	this_cpu_write(hold_queues.disabling, owner);
	flush_here(owner);
}

void sfu_deferred_flush(struct perf_event *event, bool disabling)
{
	if (sfu_deferred_applies(event))
		smp_call_function_single(event->cpu,
					 disabling ? flush_for_disable :
						     flush_here,
					 event->parent ?: event, 1);
}

/* For a task that is exiting, complete_sample() only writes, and does not sleep. */
void sfu_deferred_flush_exiting(void)
{
	struct callback_head *work;

	while (current->flags & PF_EXITING &&
	       (work = sfu_task_work_take(complete_sample)))
		complete_sample(work);
}

static int open_queue(unsigned int cpu)
{
	struct hold_queue *queue = per_cpu_ptr(&hold_queues, cpu);

	if (!queue->samples)
		queue->samples = kvzalloc_node(
			SAMPLES_PER_CPU * sizeof(struct held_sample),
			GFP_KERNEL | __GFP_NOWARN, cpu_to_node(cpu));
	/* That CPU does without deferral, rather than fail to come up. */
	if (!queue->samples) {
		sfu_count(allocations_failed);
		return 0;
	}
	queue->irq_work = IRQ_WORK_INIT_HARD(start_timer);
	sfu_hrtimer_setup(&queue->timer, at_deadline,
			  HRTIMER_MODE_ABS_PINNED_HARD);
	barrier();
	WRITE_ONCE(queue->open, true);
	return 0;
}

static int close_queue(unsigned int cpu)
{
	struct hold_queue *queue = per_cpu_ptr(&hold_queues, cpu);
	struct held_sample *sample;

	if (!queue->open)
		return 0;
	local_irq_disable();
	WRITE_ONCE(queue->open, false);
	barrier();
	for_each_sample(sample, queue)
		if (READ_ONCE(sample->state) == HELD)
			flush_sample(sample);
	local_irq_enable();
	irq_work_sync(&queue->irq_work);
	hrtimer_cancel(&queue->timer);
	return 0;
}

int sfu_deferred_start(void)
{
	int state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN,
				      KBUILD_MODNAME ":defer", open_queue,
				      close_queue);

	hotplug_state = max(state, 0);
	return min(state, 0);
}

void sfu_deferred_stop(void)
{
	if (hotplug_state)
		cpuhp_remove_state(hotplug_state);
	hotplug_state = 0;
}

bool sfu_deferred_release(void)
{
	struct held_sample *sample;
	int cpu;

	for_each_possible_cpu(cpu) {
		struct hold_queue *queue = per_cpu_ptr(&hold_queues, cpu);

		if (!queue->samples)
			continue;
		for_each_sample(sample, queue) {
			/* Pairs with free_sample(). */
			if (smp_load_acquire(&sample->state) != FREE)
				return false;
		}
		kvfree(queue->samples);
		queue->samples = NULL;
	}
	return true;
}
