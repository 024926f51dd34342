// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched/signal.h>

#include "sample.h"
#include "sfu_env.h"
#include "stats.h"
#include "track.h"

/* A frame takes some 25 reads of a table in place. */
#define FUEL_NOW 4096
#define FUEL_PATIENT (256 * 1024)
#define MAX_TABLE_WAITS 4

static void end_early(struct sfu_trace *trace, u32 nr_frames, enum sfu_end end)
{
	trace->nr_frames = nr_frames;
	trace->nr_guessed = 0;
	trace->end = end;
	trace->wants_table = false;
	trace->wants_page = 0;
}

/*
 * A probed instruction runs from a copy. Before it does, the registers are
 * those at the probe; afterwards no rule fits until the kernel has mended them.
 */
static noinline bool leave_probe_slot(u64 *pc, struct sfu_trace *trace)
{
	struct uprobe_task *utask = READ_ONCE(current->utask);
	unsigned long slot, probed;
	struct uprobe *active;

	if (!sfu_peek(active, &utask->active_uprobe) || !active ||
	    !sfu_peek(slot, &utask->xol_vaddr) ||
	    !sfu_peek(probed, &utask->vaddr) ||
	    *pc - slot > UPROBE_XOL_SLOT_BYTES || probed >= TASK_SIZE)
		return true;
	if (*pc == slot) {
		*pc = probed;
		return true;
	}
	if (trace->max_frames)
		trace->frames[0] = probed;
	end_early(trace, !!trace->max_frames, SFU_END_NO_RULE);
	return false;
}

/* Growing a mapping in place with mremap() passes none of our hooks. */
static noinline void check_for_unknown_code(struct sfu_env *env, u64 pc)
{
	if (!env->map || sfu_map_find(env->map, pc) ||
	    time_before(jiffies, READ_ONCE(env->space->scanned_at) + HZ))
		return;
	set_bit(SFU_SPACE_RESCAN, &env->space->flags);
	sfu_track_attend(env->space);
}

static noinline void count_cut(const struct sfu_map *map,
			       const struct sfu_trace *trace)
{
	u32 last = trace->nr_frames - 1;
	const struct sfu_mapping *mapping =
		map ? sfu_map_find(map, trace->frames[last] - !!last) : NULL;

	if (mapping && mapping->file)
		atomic_long_inc(&mapping->file->cut_stacks);
	else
		sfu_count(cut_outside_files);
}

static __always_inline void walk(struct sfu_env *env, struct pt_regs *regs,
				 const struct sfu_resume_point *from,
				 struct sfu_trace *trace)
{
	u64 pc = instruction_pointer(regs);

	pagefault_disable();
	if (from) {
		sfu_walk_resume(env, from, trace);
	} else if (unlikely(!env->space) && current->in_execve &&
		   user_stack_pointer(regs) != current->mm->start_stack) {
		/* The registers are still those of the program that is gone. */
		end_early(trace, 0, SFU_END_CHAIN);
	} else if (likely(!current->utask) || leave_probe_slot(&pc, trace)) {
		sfu_walk(env, pc, trace);
		if (unlikely(trace->end == SFU_END_BAD_ADDRESS))
			check_for_unknown_code(env, pc);
	}
	pagefault_enable();
}

void sfu_sample_now(struct pt_regs *regs, struct sfu_trace *trace)
{
	struct sfu_env env SFU_UNINITIALISED;

	trace->reads_left = FUEL_NOW;
	rcu_read_lock_sched_notrace();
	sfu_env_open(&env, regs);
	walk(&env, regs, NULL, trace);
	sfu_env_close(&env);
	if (likely(trace->nr_frames)) {
		sfu_count_walk(trace);
		if (unlikely(trace->end > SFU_END_DEPTH))
			count_cut(env.map, trace);
	}
	rcu_read_unlock_sched_notrace();
}

static bool fault_in(u64 address)
{
	u8 byte;

	return !copy_from_user(&byte, (const void __user *)address, 1);
}

/*
 * Tables live under RCU, where nothing may fault. So the walk itself never
 * does: it is repeated, after what it missed has been fetched.
 */
void sfu_sample_patiently(struct pt_regs *regs,
			  const struct sfu_resume_point *from,
			  struct sfu_trace *trace, unsigned long deadline)
{
	struct sfu_env env SFU_UNINITIALISED;
	int table_waits = 0;
	u64 fetched = 0;

	for (;;) {
		trace->reads_left = FUEL_PATIENT;
		rcu_read_lock();
		preempt_disable();
		sfu_env_open(&env, regs);
		preempt_enable();
		walk(&env, regs, from, trace);
		sfu_env_close(&env);
		rcu_read_unlock();
		if (!sfu_trace_is_curable(trace) ||
		    time_after(jiffies, deadline) ||
		    fatal_signal_pending(current))
			return;
		if (trace->wants_page && trace->wants_page != fetched &&
		    fault_in(trace->wants_page))
			fetched = trace->wants_page;
		else if (trace->wants_table && table_waits++ < MAX_TABLE_WAITS)
			sfu_track_catch_up(deadline);
		else
			return;
		cond_resched();
	}
}
