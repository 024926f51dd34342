// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched/signal.h>

#include "base/counters.h"
#include "process/rescan.h"
#include "unwind/sfu_env.h"
#include "unwind/unwind.h"

/* Reads of SFrame in the process's memory, for one walk. A frame takes some 25. */
#define MAX_READS_ATOMIC 4096
#define MAX_READS_FAULTABLE (256 * 1024)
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
 * The instruction under a uprobe runs out of line (XOL), from a copy. Before it
 * has run, the registers are those at the probe, so the walk starts there. After
 * it, no rule fits until the kernel fixes them up, so this ends the walk.
 */
static noinline bool undo_uprobe_xol(u64 *pc, struct sfu_trace *trace)
{
	struct uprobe_task *utask = READ_ONCE(current->utask);
	unsigned long xol, probed;
	struct uprobe *active;

	if (!sfu_peek(active, &utask->active_uprobe) || !active ||
	    !sfu_peek(xol, &utask->xol_vaddr) ||
	    !sfu_peek(probed, &utask->vaddr) ||
	    *pc - xol > UPROBE_XOL_SLOT_BYTES || probed >= TASK_SIZE)
		return true;
	if (*pc == xol) {
		*pc = probed;
		return true;
	}
	if (trace->max_frames)
		trace->frames[0] = probed;
	end_early(trace, !!trace->max_frames, SFU_END_NO_RULE);
	return false;
}

/* Growing a VMA in place with mremap() passes none of our hooks. */
static noinline void check_for_unknown_code(struct sfu_env *env, u64 pc)
{
	struct sfu_code_range range;

	if (!env->map || sfu_code_map_find(env->map, pc, &range) ||
	    time_before(jiffies, READ_ONCE(env->process->scanned_at) + HZ))
		return;
	set_bit(SFU_PROCESS_FULL_RESCAN, &env->process->flags);
	sfu_rescan_queue(env->process);
}

static noinline void count_cut(const struct sfu_code_map *map,
			       const struct sfu_trace *trace)
{
	u32 last = trace->nr_frames - 1;
	struct sfu_code_range range;

	if (map && sfu_code_map_find(map, trace->frames[last] - !!last, &range) &&
	    range.binary)
		sfu_binary_count_cut(range.binary);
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
	} else if (unlikely(sfu_regs_predate_exec(env->process, regs))) {
		end_early(trace, 0, SFU_END_CHAIN);
	} else if (likely(!current->utask) || undo_uprobe_xol(&pc, trace)) {
		sfu_walk(env, pc, trace);
		if (unlikely(trace->end == SFU_END_BAD_ADDRESS))
			check_for_unknown_code(env, pc);
	}
	pagefault_enable();
}

void sfu_unwind_atomic(struct pt_regs *regs, struct sfu_trace *trace)
{
	struct sfu_env env SFU_UNINITIALISED;

	trace->reads_left = MAX_READS_ATOMIC;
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
 * Tables are read under RCU, where nothing may sleep. So the walk never faults:
 * it is repeated after the page or the table that it missed has been brought in.
 */
void sfu_unwind_faultable(struct pt_regs *regs,
			  const struct sfu_resume_point *from,
			  struct sfu_trace *trace, unsigned long deadline)
{
	struct sfu_env env SFU_UNINITIALISED;
	int table_waits = 0;
	u64 faulted = 0;

	for (;;) {
		trace->reads_left = MAX_READS_FAULTABLE;
		rcu_read_lock();
		preempt_disable();
		sfu_env_open(&env, regs);
		preempt_enable();
		walk(&env, regs, from, trace);
		sfu_env_close(&env);
		rcu_read_unlock();
		if (!sfu_trace_is_retryable(trace) ||
		    time_after(jiffies, deadline) ||
		    fatal_signal_pending(current))
			return;
		if (trace->wants_page && trace->wants_page != faulted &&
		    fault_in(trace->wants_page))
			faulted = trace->wants_page;
		else if (trace->wants_table && table_waits++ < MAX_TABLE_WAITS)
			sfu_rescan_current_until(deadline);
		else
			return;
		cond_resched();
	}
}
