// SPDX-License-Identifier: GPL-2.0-only
#include <linux/perf_event.h>
#include <linux/sched/signal.h>

#include "base/counters.h"
#include "process/rescan.h"
#include "table/trace.h"
#include "unwind/sfu_env.h"
#include "unwind/unwind.h"

/*
 * A walk's budget is in instructions, as <sfu/walk.h> estimates them. perf lowers
 * the whole machine's sample rate if its interrupt takes long, so that gets little:
 * enough to follow frame pointers as deep as the administrator allows.
 */
#define PMU_BUDGET_PER_FRAME 670
#define PMU_BUDGET_TO_EMULATE 14000 /* for the innermost frame, before that */
#define BUDGET (1 << 20) /* of any other walk, in one RCU read-side section */
/*
 * Reads of SFrame in the process's memory; a frame takes some 25. These limits
 * leave enough of the budget to go on by frame pointers.
 */
#define PMU_READS 96
#define ATOMIC_READS 4096
#define MAX_TABLE_WAITS 4

static void end_early(struct sfu_trace *trace, u32 nr_frames, enum sfu_end end)
{
	trace->nr_frames = nr_frames;
	trace->nr_guessed = 0;
	trace->end = end;
	trace->wants_table = false;
	trace->wants_time = false;
	trace->wants_page = 0;
	trace->has_python = false;
	trace->lacks_names = false;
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

static u64 last_address(const struct sfu_trace *trace)
{
	u32 count = trace->nr_frames;

	return count ? trace->frames[count - 1] - (count > 1) : 0;
}

static noinline void count_cut(const struct sfu_code_map *map,
			       const struct sfu_trace *trace)
{
	struct sfu_code_range range;

	if (map && sfu_code_map_find(map, last_address(trace), &range) &&
	    range.binary)
		sfu_binary_count_cut(range.binary);
	else
		sfu_count(cut_outside_files);
}

/* Under RCU. A binary has the path by which it was first mapped, perhaps by another. */
static noinline void trace_end(const struct sfu_code_map *map,
			       const struct sfu_trace *trace)
{
	u64 pc = last_address(trace), owner;
	struct sfu_code_range range;
	const char *name = NULL;

	if (!map || !sfu_code_map_find(map, pc, &range) || !range.binary) {
		trace_sframe_walk_end(trace, pc, 0, 0, "");
		return;
	}
	owner = range.binary->account->id;
	if (owner == SFU_ROOT_ACCOUNT || owner == sfu_account_of(current))
		name = READ_ONCE(range.binary->name);
	trace_sframe_walk_end(trace, pc, pc - range.bias,
			      READ_ONCE(range.binary->shown_inode), name ?: "");
}

static noinline void count_names(const struct sfu_trace *trace)
{
	if (trace->lacks_names)
		sfu_count(walks_unnamed);
	if (trace->has_python && trace->end == SFU_END_DEPTH)
		sfu_count(python_too_deep);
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

/* For the moments at which no walk can be made. */
static noinline void give_up(struct sfu_trace *trace, enum sfu_end end,
			     bool counted)
{
	bool has_pc = end == SFU_END_SWITCHING && trace->max_frames;

	if (has_pc)
		trace->frames[0] = instruction_pointer(task_pt_regs(current));
	end_early(trace, has_pc, end);
	trace->wants_time = end == SFU_END_KERNEL_ENTRY;
	if (!counted)
		return;
	sfu_count_walk(trace);
	rcu_read_lock_sched_notrace();
	if (trace_sframe_walk_end_enabled())
		trace_end(NULL, trace);
	rcu_read_unlock_sched_notrace();
}

static __always_inline void walk_atomic(struct sfu_trace *trace, bool counted)
{
	struct pt_regs *regs = task_pt_regs(current);
	struct sfu_env env SFU_UNINITIALISED;
	s32 budget = BUDGET;

	trace->reads_left = ATOMIC_READS;
	if (sfu_may_be_pmu_interrupt()) {
		if (unlikely(sfu_nmi_hit_entry_code())) {
			give_up(trace, SFU_END_KERNEL_ENTRY, counted);
			return;
		}
		trace->reads_left = PMU_READS;
		budget = PMU_BUDGET_TO_EMULATE +
			 PMU_BUDGET_PER_FRAME *
				 clamp_t(u32, trace->max_frames,
					 PERF_MAX_STACK_DEPTH,
					 BUDGET / PMU_BUDGET_PER_FRAME);
	}
	if (unlikely(!sfu_own_memory_is_loaded())) {
		give_up(trace, SFU_END_SWITCHING, counted);
		return;
	}
	rcu_read_lock_sched_notrace();
	sfu_env_open(&env, regs, budget, trace->may_name);
	walk(&env, regs, NULL, trace);
	sfu_env_close(&env);
	if (counted && likely(trace->nr_frames)) {
		sfu_count_walk(trace);
		if (unlikely(trace->end > SFU_END_DEPTH))
			count_cut(env.map, trace);
		if (unlikely(env.names))
			count_names(trace);
		if (trace_sframe_walk_end_enabled())
			trace_end(env.map, trace);
	}
	/* The caller may go on to copy the stack, which is on the same budget. */
	if (unlikely(env.budget < SFU_MAX_STACK_COPY) && trace->wants_table)
		trace->wants_time = true;
	rcu_read_unlock_sched_notrace();
}

void sfu_unwind_atomic(struct sfu_trace *trace)
{
	walk_atomic(trace, true);
}

void sfu_unwind_again(struct sfu_trace *trace)
{
	walk_atomic(trace, false);
}

static bool fault_in(u64 address)
{
	u8 byte;

	return !copy_from_user(&byte, (const void __user *)address, 1);
}

static void walk_preemptible(struct pt_regs *regs,
			     const struct sfu_resume_point *from,
			     struct sfu_trace *trace)
{
	struct sfu_env env SFU_UNINITIALISED;

	trace->reads_left = U32_MAX;
	rcu_read_lock();
	preempt_disable();
	sfu_env_open(&env, regs, BUDGET, trace->may_name);
	preempt_enable();
	walk(&env, regs, from, trace);
	sfu_env_close(&env);
	rcu_read_unlock();
}

/*
 * Tables are read under RCU, where nothing may sleep. So the walk never faults:
 * it is repeated after the page or the table that it missed has been brought in.
 * If it runs out of budget, it goes on from there in a new read-side section.
 */
void sfu_unwind_faultable(struct pt_regs *regs,
			  const struct sfu_resume_point *from,
			  struct sfu_trace *trace, unsigned long deadline,
			  bool may_wait)
{
	int rescans_left = may_wait ? MAX_TABLE_WAITS : 1;
	struct sfu_resume_point reached;
	u64 faulted = 0;

	for (;;) {
		walk_preemptible(regs, from, trace);
		if (!sfu_trace_is_retryable(trace) ||
		    time_after(jiffies, deadline) ||
		    fatal_signal_pending(current))
			return;
		if (trace->wants_page && trace->wants_page != faulted &&
		    fault_in(trace->wants_page)) {
			faulted = trace->wants_page;
		} else if (trace->wants_table && rescans_left-- > 0) {
			sfu_rescan_current_until(may_wait ? deadline : jiffies);
		} else if (trace->end == SFU_END_OVER_BUDGET &&
			   trace->resume.frame > (from ? from->frame : 0)) {
			reached = trace->resume;
			from = &reached;
		} else {
			return;
		}
		cond_resched();
	}
}

/*
 * The copy has no code in it. Without that, a guess cannot be checked, nor can the
 * frames that lead to a bad address.
 */
void sfu_unwind_copy(struct sfu_stack_copy *copy, const struct pt_regs *regs,
		     struct sfu_trace *trace)
{
	struct sfu_env env = { .regs = regs,
			       .map = copy->map,
			       .copy = copy,
			       .address_mask = sfu_user_address_end() - 1,
			       .budget = BUDGET };

	copy->missed = NULL;
	trace->reads_left = ATOMIC_READS;
	rcu_read_lock();
	sfu_walk(&env, instruction_pointer((struct pt_regs *)regs), trace);
	rcu_read_unlock();
	if (trace->nr_guessed || trace->end == SFU_END_BAD_ADDRESS)
		trace->nr_frames = 0;
}
