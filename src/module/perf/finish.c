// SPDX-License-Identifier: GPL-2.0-only
#include <linux/irq_work.h>
#include <linux/module.h>

#include "base/counters.h"
#include "base/workqueue.h"
#include "compat/symbols.h"
#include "perf/arm64_lr.h"
#include "perf/finish.h"
#include "perf/task_set.h"
#include "table/fetch.h"
#include "unwind/unwind.h"

/* One for each CPU's hold queue. The worker may run on any CPU. */
struct finisher {
	struct irq_work irq_work;
	struct delayed_work worker;
	int cpu;
	bool needs_registers; /* a sample may be waiting SFU_FOR_REGISTERS */
};

static DEFINE_PER_CPU(struct finisher, finishers);

/*
 * Completing a sample runs kernel code, which can itself be sampled. Such nested
 * samples are held too, but samples nested in those are not, or the task might
 * never return to user mode. These sets say what each task is completing.
 */
static struct sfu_task_set completing, completing_nested;

bool sfu_finish_is_nested(void)
{
	return sfu_task_set_has_current(&completing_nested);
}

static struct sfu_trace empty_trace(const struct sfu_held *held)
{
	return (struct sfu_trace){ held->frames, held->max_frames,
				   .may_name = true };
}

static u32 nr_first_frames(const struct sfu_held *held)
{
	return (held->rest_at - held->frames_at) / sizeof(u64);
}

static bool runs_same_program(const struct sfu_held *held)
{
	return READ_ONCE(held->task->self_exec_id) == held->exec_id &&
	       !(READ_ONCE(held->task->flags) & PF_EXITING);
}

static void write_sample(struct sfu_held *held, struct sfu_trace *trace)
{
	if (held->inserts_lr)
		sfu_match_perf_lr(trace->frames, trace->nr_frames, &held->regs);
	sfu_held_write(held, trace->nr_frames ? trace : NULL);
}

bool sfu_finish_from_copy(struct sfu_held *held, u64 missed)
{
	u64 sp = user_stack_pointer(&held->regs);
	struct sfu_piece piece = {};
	u8 *bytes = NULL;
	bool taken;

	rcu_read_lock_sched_notrace();
	if (sfu_stack_copy_prepare(&held->copy, sp, missed))
		bytes = sfu_pool_take(&piece, held->copy.size, held->cpu);
	taken = bytes && sfu_stack_copy_take(&held->copy, sp, bytes);
	rcu_read_unlock_sched_notrace();
	if (!taken) {
		sfu_pool_give_back(&piece);
		return false;
	}
	held->copy_piece = piece;
	sfu_count(held_copied);
	return true;
}

/* Is the task's stack still as it was when the sample was taken? */
static bool stack_is_unchanged(struct sfu_held *held)
{
	struct pt_regs *now = task_pt_regs(current), *then = &held->regs;

	return !held->from_nmi ||
	       (instruction_pointer(now) == instruction_pointer(then) &&
		user_stack_pointer(now) == user_stack_pointer(then));
}

/*
 * After an NMI, a few user instructions can run before the task_work does, and
 * they may overwrite the innermost frames. They cannot have touched the missing
 * page, so keep the frames that the NMI found and resume where it stopped.
 */
static void resume_walk(struct sfu_held *held, struct sfu_trace *trace)
{
	const struct sfu_resume_point *resume = &held->resume;

	if (!resume->frame || resume->frame > trace->max_frames ||
	    resume->frame > nr_first_frames(held) ||
	    user_stack_pointer(task_pt_regs(current)) > resume->sp)
		return;
	memcpy(trace->frames, held->record + held->frames_at,
	       resume->frame * sizeof(u64));
	sfu_unwind_faultable(&held->regs, resume, trace, held->deadline, false);
}

/* Returns false if the sample has been passed on to the worker. */
static bool walk_in_task(struct sfu_held *held, struct sfu_trace *trace)
{
	if (!runs_same_program(held) || READ_ONCE(held->written) ||
	    xchg(&held->waits_for, SFU_FOR_TASK) != SFU_FOR_TASK)
		return true;
	if (!stack_is_unchanged(held)) {
		resume_walk(held, trace);
		return true;
	}
	sfu_unwind_faultable(&held->regs, NULL, trace, held->deadline, false);
	if (!trace->wants_table ||
	    !sfu_finish_from_copy(held, trace->missed_code))
		return true;
	smp_store_release(&held->waits_for, SFU_FOR_TABLE); /* see is_due() */
	return false;
}

/* In task_work, and may sleep. */
static void complete_sample(struct callback_head *work)
{
	struct sfu_held *held = container_of(work, struct sfu_held, work);
	struct sfu_task_set *set = held->nested ? &completing_nested :
						  &completing;
	struct sfu_trace trace = empty_trace(held);
	int way = sfu_task_set_join(set);

	if (walk_in_task(held, &trace))
		write_sample(held, &trace);
	sfu_held_put(held);
	sfu_task_set_leave(set, way);
	module_put(THIS_MODULE);
}

/* task_work also runs inside exec and exit, where a page fault is not safe. */
bool sfu_finish_in_task(struct sfu_held *held)
{
	if (current->flags & PF_EXITING || current->in_execve ||
	    !try_module_get(THIS_MODULE))
		return false;
	held->nested = sfu_task_set_has_current(&completing);
	init_task_work(&held->work, complete_sample);
	if (sfu_task_work_add(&held->work)) {
		module_put(THIS_MODULE);
		return false;
	}
	refcount_inc(&held->users);
	return true;
}

static bool is_due(struct sfu_held *held, void *unused)
{
	if (time_after_eq(jiffies, held->deadline))
		return true;
	/* Pairs with walk_in_task(). */
	switch (smp_load_acquire(&held->waits_for)) {
	case SFU_FOR_TABLE:
		return rcu_access_pointer(held->copy.missed->table) ||
		       !sfu_fetch_hurry(held->copy.missed);
	case SFU_FOR_SAMPLES:
		return !atomic_read(held->nr_samples);
	default:
		return false;
	}
}

static void walk_copy(struct sfu_held *held)
{
	struct sfu_trace trace = empty_trace(held);

	sfu_unwind_copy(&held->copy, &held->regs, &trace);
	if (trace.wants_table && time_before(jiffies, held->deadline) &&
	    sfu_stack_copy_request_table(
		    &held->copy, runs_same_program(held) ? held->task : NULL))
		return;
	/* The first walk could guess, and could read beyond the copy. */
	if (trace.end != SFU_END_ROOT && trace.nr_frames < nr_first_frames(held))
		trace.nr_frames = 0;
	write_sample(held, &trace);
}

/* Runs once a jiffy while the queue has records, so no wake-up can be missed. */
static void run_worker(struct work_struct *work)
{
	struct finisher *finisher =
		container_of(to_delayed_work(work), struct finisher, worker);
	struct sfu_held *held;

	sfu_for_each_held(held, finisher->cpu, is_due, NULL) {
		/* Pairs with walk_in_task(). */
		if (smp_load_acquire(&held->waits_for) == SFU_FOR_TABLE)
			walk_copy(held);
		else
			sfu_held_write(held, NULL);
		cond_resched();
	}
	if (sfu_held_any(finisher->cpu))
		queue_delayed_work(sfu_workqueue, &finisher->worker, 1);
}

static bool lacks_registers(struct sfu_held *held, void *unused)
{
	return held->task == current &&
	       READ_ONCE(held->waits_for) == SFU_FOR_REGISTERS;
}

/*
 * Entry code runs with interrupts off. So this interrupt comes just after it, when
 * the task's user registers have been saved.
 */
static void walk_after_entry(struct sfu_held *held)
{
	struct sfu_trace trace = empty_trace(held);

	held->regs = *task_pt_regs(current);
	held->from_nmi = false;
	WRITE_ONCE(held->waits_for, SFU_FOR_TASK);
	if (sfu_can_unwind())
		sfu_unwind_again(&trace);
	if (!sfu_trace_is_retryable(&trace))
		write_sample(held, &trace);
}

static void run_irq_work(struct irq_work *work)
{
	struct finisher *finisher =
		container_of(work, struct finisher, irq_work);
	struct sfu_held *held;

	if (xchg(&finisher->needs_registers, false))
		sfu_for_each_held(held, finisher->cpu, lacks_registers, NULL)
			walk_after_entry(held);
	if (sfu_held_any(finisher->cpu))
		queue_delayed_work(sfu_workqueue, &finisher->worker, 1);
}

void sfu_finish_later(struct sfu_held *held, enum sfu_wait waits_for)
{
	struct finisher *finisher = this_cpu_ptr(&finishers);

	sfu_held_commit(held, waits_for);
	if (waits_for == SFU_FOR_REGISTERS)
		WRITE_ONCE(finisher->needs_registers, true);
	/*
	 * The sample may have interrupted the workqueue or timer code. After an
	 * NMI, this interrupt also makes the task run its task_work. It is not
	 * raised without need, since a tracepoint in it could cause the next.
	 */
	if (in_nmi() || !delayed_work_pending(&finisher->worker))
		irq_work_queue(&finisher->irq_work);
}

void __init sfu_finish_init(void)
{
	int cpu;

	sfu_held_init();
	for_each_possible_cpu(cpu) {
		struct finisher *finisher = per_cpu_ptr(&finishers, cpu);

		finisher->cpu = cpu;
		finisher->irq_work = IRQ_WORK_INIT_HARD(run_irq_work);
		INIT_DELAYED_WORK(&finisher->worker, run_worker);
	}
}

void sfu_finish_drain(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct finisher *finisher = per_cpu_ptr(&finishers, cpu);

		sfu_held_flush_cpu(cpu);
		irq_work_sync(&finisher->irq_work);
		cancel_delayed_work_sync(&finisher->worker);
	}
}
