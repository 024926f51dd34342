/* SPDX-License-Identifier: GPL-2.0-only */
/* Event counters. They are per CPU, so any context may count without a lock. */
#ifndef _SFU_BASE_COUNTERS_H
#define _SFU_BASE_COUNTERS_H

#include <linux/percpu.h>

#include <sfu/walk.h>

/* clang-format off */
#define SFU_COUNTERS(counter)			\
	counter(frames)				\
	counter(frames_guessed)			\
	counter(walks_guessed)			\
	counter(whole_guessed)			\
	counter(cut_outside_files)		\
	counter(backtraces)			\
	counter(samples_held)			\
	counter(held_completed)			\
	counter(held_whole)			\
	counter(held_whole_guessed)		\
	counter(held_expired)			\
	counter(held_flushed)			\
	counter(held_copied)			\
	counter(held_no_slot)			\
	counter(not_held_off)			\
	counter(not_held_event)			\
	counter(not_held_too_large)		\
	counter(not_held_ending)		\
	counter(not_held_task)			\
	counter(not_held_nested)		\
	counter(exits_held)			\
	counter(bpf_missed_table)		\
	counter(names)				\
	counter(walks_unnamed)			\
	counter(python_too_deep)		\
	counter(tables_native)			\
	counter(tables_converted)		\
	counter(tables_shared)			\
	counter(tables_shrunk)			\
	counter(tables_refused)			\
	counter(tables_evicted)			\
	counter(tables_over_budget)		\
	counter(requests_expired)		\
	counter(requests_over_limit)		\
	counter(files_over_limit)		\
	counter(mappings_over_limit)		\
	counter(registrations_over_limit)	\
	counter(waits)				\
	counter(waits_timed_out)		\
	counter(allocations_failed)
/* clang-format on */

#define SFU_COUNTER_FIELD(name) u64 name;

struct sfu_counters {
	u64 ends[SFU_NR_ENDS];
	SFU_COUNTERS(SFU_COUNTER_FIELD)
};

DECLARE_PER_CPU(struct sfu_counters, sfu_counters);

#define sfu_count(name) this_cpu_inc(sfu_counters.name)

static __always_inline void sfu_count_walk(const struct sfu_trace *trace)
{
	sfu_count(ends[trace->end]);
	this_cpu_add(sfu_counters.frames, trace->nr_frames);
	if (likely(!trace->nr_guessed))
		return;
	this_cpu_add(sfu_counters.frames_guessed, trace->nr_guessed);
	sfu_count(walks_guessed);
	if (trace->end == SFU_END_ROOT)
		sfu_count(whole_guessed);
}

/* Any context. Adds the counters of every CPU to @total. */
void sfu_counters_sum(struct sfu_counters *total);

#endif /* _SFU_BASE_COUNTERS_H */
