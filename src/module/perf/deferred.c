// SPDX-License-Identifier: GPL-2.0-only
#include <linux/trace_events.h>

#include "base/counters.h"
#include "base/params.h"
#include "compat/symbols.h"
#include "perf/arm64_lr.h"
#include "perf/deferred.h"
#include "perf/finish.h"
#include "perf/sample_id.h"

#define MAX_RECORD_SIZE SZ_8K
#define MAX_FRAMES 2048
#define NR_LEVELS 4 /* task, softirq, hardirq and NMI */

static_assert(sizeof(struct sfu_held) + MAX_RECORD_SIZE + 8 * MAX_FRAMES <=
	      SFU_MAX_PIECE_SIZE);
static_assert(SFU_MAX_STACK_COPY <= SFU_MAX_PIECE_SIZE);

/*
 * A PMU driver walks the stack long before it has the sample written, and a higher
 * level of interrupt may walk in between. So each level keeps a note of its last walk.
 */
DEFINE_PER_CPU(unsigned int, sfu_retryable_levels);
static DEFINE_PER_CPU(struct sfu_trace[NR_LEVELS], last_walks);

static int interrupt_level(void)
{
	return in_nmi() ? 3 : hardirq_count() ? 2 : !!in_serving_softirq();
}

void sfu_deferred_keep_note(const struct sfu_trace *trace, bool has_marker)
{
	int level = interrupt_level();

	/* BPF asks for no marker before the frames. It cannot wait. */
	if (!has_marker) {
		if (trace->wants_table || trace->end == SFU_END_PENDING ||
		    trace->end == SFU_END_EVICTED)
			sfu_count(bpf_missed_table);
	} else if (sfu_trace_is_retryable(trace)) {
		*raw_cpu_ptr(&last_walks[level]) = *trace;
		this_cpu_or(sfu_retryable_levels, BIT(level));
		return;
	}
	this_cpu_and(sfu_retryable_levels, ~(unsigned int)BIT(level));
}

/* Returns the walk that found the user frames of @chain, if it is retryable. */
static const struct sfu_trace *walk_of(const struct perf_callchain_entry *chain)
{
	int level = interrupt_level();
	const struct sfu_trace *walk = this_cpu_ptr(&last_walks[level]);

	if (!(this_cpu_read(sfu_retryable_levels) & BIT(level)) || !chain ||
	    chain->nr <= walk->nr_frames ||
	    walk->frames != chain->ip + chain->nr - walk->nr_frames ||
	    walk->frames[-1] != PERF_CONTEXT_USER || !sfu_can_unwind())
		return NULL;
	return walk;
}

/* The task is about to sleep, and tools that follow the scheduler need the order. */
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
 * A backward ring is read at a moment of the profiler's choosing. An inherited event
 * that is tied to no CPU has many writers.
 */
static bool ring_takes_late_records(struct perf_event *event)
{
	if (event->attr.write_backward)
		return false;
	if (event->cpu >= 0)
		return event->cpu == smp_processor_id();
	return !event->attr.inherit && event->hw.target == current;
}

/* AUX data, a stack dump and a count towards wakeup_events cannot be made later. */
static bool event_allows_holding(struct perf_event *event)
{
	return ring_takes_late_records(event) && !is_context_switch(event) &&
	       !(event->attr.sample_type &
		 (PERF_SAMPLE_AUX | PERF_SAMPLE_STACK_USER)) &&
	       (event->attr.watermark || !event->attr.wakeup_events);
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

/* Returns false if the chain is not where it should be in the record. */
static bool fill_record(struct sfu_held *held, struct perf_event *event,
			struct perf_event_header *header,
			struct perf_sample_data *data, u32 nr_user_frames)
{
	/* Have perf write into our buffer. It never gets full, so no ring is used. */
	struct perf_output_handle handle = { .event = event,
					     .addr = held->record,
					     .size = header->size + 1 };
	const struct perf_callchain_entry *chain = data->callchain;
	u32 at = chain_offset(event), end = at + 8 * (chain->nr + 1);

	sfu_perf_output_sample(&handle, header, data, event);
	held->count_at = at;
	held->frames_at = end - 8 * nr_user_frames;
	held->rest_at = end;
	return end <= header->size &&
	       *(u64 *)(held->record + at) == chain->nr &&
	       *(u64 *)(held->record + held->frames_at - 8) ==
		       PERF_CONTEXT_USER;
}

/* Returns false, having counted why, if nobody can finish the walk. */
static bool plan_finish(struct sfu_held *held, const struct sfu_trace *walk,
			enum sfu_wait *waits_for)
{
	bool at_entry = walk->end == SFU_END_KERNEL_ENTRY;

	/* In a uprobe's trampoline the walk did not start at the saved ip. */
	if (!at_entry && (!walk->nr_frames ||
			  (walk->frames[0] != instruction_pointer(&held->regs) &&
			   !sfu_is_token(walk->frames[0])))) {
		sfu_count(not_held_task);
		return false;
	}
	*waits_for = SFU_FOR_TABLE;
	if (!walk->wants_page && !walk->wants_time &&
	    sfu_finish_from_copy(held, walk->missed_code))
		return true;
	*waits_for = at_entry ? SFU_FOR_REGISTERS : SFU_FOR_TASK;
	if (sfu_finish_is_nested())
		sfu_count(not_held_nested);
	else if (!sfu_finish_in_task(held))
		sfu_count(not_held_task);
	else
		return true;
	return false;
}

static bool hold_sample(struct perf_event *event,
			struct perf_event_header *header,
			struct perf_sample_data *data,
			const struct sfu_trace *walk)
{
	u32 max_frames = min_t(u32, walk->max_frames, MAX_FRAMES);
	u32 record_size = ALIGN(header->size, 8);
	enum sfu_wait waits_for;
	struct sfu_held *held;
	bool is_ending;

	held = sfu_held_begin(event, record_size + 8 * max_frames, &is_ending);
	if (!held) {
		if (is_ending)
			sfu_count(not_held_ending);
		else
			sfu_count(held_no_slot);
		return false;
	}
	held->frames = (u64 *)(held->record + record_size);
	held->max_frames = max_frames;
	held->regs = *task_pt_regs(current);
	held->exec_id = current->self_exec_id;
	held->resume = walk->resume;
	held->from_nmi = in_nmi();
	held->inserts_lr = sfu_perf_inserts_lr(event);
	if (!fill_record(held, event, header, data, walk->nr_frames)) {
		sfu_count(not_held_event);
	} else if (plan_finish(held, walk, &waits_for)) {
		sfu_count(samples_held);
		sfu_finish_later(held, waits_for);
		return true;
	}
	sfu_held_abort(held);
	return false;
}

bool sfu_deferred_hold(struct perf_event *event,
		       struct perf_event_header *header,
		       struct perf_sample_data *data)
{
	const struct sfu_trace *walk;
	unsigned long flags;
	bool held = false;

	local_irq_save(flags);
	walk = walk_of(data->callchain);
	if (!walk)
		goto out;
	if (!READ_ONCE(sfu_params.defer_ms))
		sfu_count(not_held_off);
	else if (!event_allows_holding(event))
		sfu_count(not_held_event);
	else if (header->size > MAX_RECORD_SIZE)
		sfu_count(not_held_too_large);
	else
		held = hold_sample(event, header, data, walk);
out:
	local_irq_restore(flags);
	return held;
}

/* PERF_RECORD_EXIT, as <uapi/linux/perf_event.h> lays it out. */
struct exit_record {
	struct perf_event_header header;
	u32 pid, ppid, tid, ptid;
	u64 time;
	u64 sample_id[SFU_SAMPLE_ID_WORDS];
};

static void fill_exit(struct exit_record *record, struct perf_event *event)
{
	struct perf_event *owner = event->parent ?: event;
	u64 *next;

	record->pid = task_tgid_nr_ns(current, owner->ns);
	record->tid = task_pid_nr_ns(current, owner->ns);
	record->ppid = task_ppid_nr_ns(current, owner->ns);
	record->ptid = record->ppid;
	record->time = event->clock();
	next = sfu_put_sample_id(record->sample_id, event, record->pid,
				 record->tid, record->time);
	record->header = (struct perf_event_header){
		.type = PERF_RECORD_EXIT,
		.size = (u8 *)next - (u8 *)record,
	};
}

/*
 * perf forgets a process's mappings when it reads of the exit, and could not name
 * the frames of a sample that came after that.
 */
bool sfu_deferred_hold_exit(struct perf_event *event)
{
	struct sfu_held *held = NULL;
	unsigned long flags;
	bool is_ending;

	if (!(current->flags & PF_EXITING) || !event->attr.task ||
	    !sfu_held_has_samples(event))
		return false;
	local_irq_save(flags);
	if (ring_takes_late_records(event))
		held = sfu_held_begin(event, sizeof(struct exit_record),
				      &is_ending);
	if (held) {
		fill_exit((struct exit_record *)held->record, event);
		held->deadline += 2; /* after other CPUs' samples have expired */
		sfu_count(exits_held);
		sfu_finish_later(held, SFU_FOR_SAMPLES);
	}
	local_irq_restore(flags);
	return held;
}

bool sfu_deferred_release(void)
{
	return sfu_pools_free();
}
