/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Records that are held back from their perf ring. Each is in the hold queue of the
 * CPU that made it, and is written exactly once, by whoever comes first.
 */
#ifndef _SFU_PERF_HELD_H
#define _SFU_PERF_HELD_H

#include <linux/llist.h>
#include <linux/perf_event.h>

#include <sfu/walk.h>

#include "perf/pool.h"
#include "unwind/stack_copy.h"

/* What a record waits for. This also says who may use its walk's state. */
enum sfu_wait {
	SFU_FOR_REGISTERS, /* taken in entry code: the irq_work walks it */
	SFU_FOR_TASK, /* the task walks it, in task_work */
	SFU_FOR_TABLE, /* the worker walks its copy of the stack */
	SFU_FOR_SAMPLES, /* an exit record, which follows its process's samples */
};

struct sfu_held {
	struct llist_node arrival;
	struct list_head node; /* guarded by the queue's lock, as is @written */
	refcount_t users; /* one until it is written, and one for its task_work */
	bool written;
	u8 waits_for; /* enum sfu_wait */
	bool per_thread; /* the ring is tied to @task, and to no CPU */
	int cpu;
	/* The one that owns the ring. No reference: valid until @written is set. */
	struct perf_event *event;
	struct task_struct *task; /* held */
	atomic_t *nr_samples; /* of the process, as far as they are not written */
	unsigned long deadline; /* jiffies */
	struct sfu_piece piece, copy_piece;

	/* The state of a sample's walk. */
	bool from_nmi, inserts_lr;
	bool nested; /* taken while its task was completing another sample */
	struct callback_head work;
	u64 exec_id;
	struct pt_regs regs;
	struct sfu_resume_point resume; /* only for a sample from an NMI */
	struct sfu_stack_copy copy;
	u64 *frames; /* room for the result, after the record */
	u32 max_frames;

	/* Offsets in @record of the callchain's length, user frames and end. */
	u16 count_at, frames_at, rest_at;
	u8 record[] __aligned(8);
};

/*
 * Any context, with interrupts off from the first to either of the others. The first
 * makes a record with @size bytes of room, or returns NULL and sets *@is_ending to
 * tell a ring that takes no late records from a lack of memory.
 */
struct sfu_held *sfu_held_begin(struct perf_event *event, size_t size,
				bool *is_ending);
void sfu_held_commit(struct sfu_held *held, enum sfu_wait waits_for);
void sfu_held_abort(struct sfu_held *held);

/* Any context. May the profiler of @event be owed samples of the current process? */
bool sfu_held_has_samples(struct perf_event *event);
/* Any context. */
bool sfu_held_any(int cpu);

/* The rest run in any context but NMI. */
void sfu_held_put(struct sfu_held *held);

/*
 * Returns the next unwritten record after @last for which @match is true, with a
 * reference, and puts @last. @match runs under the queue's lock.
 */
typedef bool sfu_held_match(struct sfu_held *held, void *argument);
struct sfu_held *sfu_held_next(int cpu, struct sfu_held *last,
			       sfu_held_match *match, void *argument);

#define sfu_for_each_held(held, cpu, match, argument) \
	for (held = NULL; (held = sfu_held_next(cpu, held, match, argument));)

/*
 * Writes the record, unless that has been done. @trace replaces its user frames, if
 * it is not NULL. Needs interrupts on, except in the record's own CPU and task.
 */
void sfu_held_write(struct sfu_held *held, const struct sfu_trace *trace);

/* These write records unchanged, and need interrupts on. */
void sfu_held_flush_event(struct perf_event *event, bool is_disabling);
/* Those of events that hang up when the current task lets go of them. */
void sfu_held_flush_task(void);
/* Those of the current process. */
void sfu_held_flush_process(void);
void sfu_held_flush_cpu(int cpu);

/* On the CPU itself, when it comes and goes. A closed queue takes no records. */
void sfu_held_set_closed(bool closed);
void sfu_held_init(void);

#endif /* _SFU_PERF_HELD_H */
