// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched/signal.h>

#include "compat/profilers.h"
#include "compat/symbols.h"
#include "process/watch.h"

#define MAX_CGROUPS 8 /* with more, all tasks count as watched */
#define MAX_EVENTS 1024 /* a task that has more counts as watched */
#define MAX_ANCESTORS 256
#define MAX_PROFILERS 32

/* What is watched, apart from single tasks. */
struct watch {
	bool all;
	int nr_cgroups;
	const void *cgroups[MAX_CGROUPS]; /* only compared */
};

/* Written by the tick alone. A reader that races with it is wrong for a moment. */
static struct watch watched __read_mostly;
static bool all_by_order __read_mostly;
static struct watch by_profilers;
static int last_nr_users;
static bool widened;

/*
 * The last processes to open a profiler on more than single tasks. That may be
 * before tracking is on, when they cannot have a struct sfu_process.
 */
static u64 profilers[MAX_PROFILERS];
static atomic_t nr_profilers;

/* The kernel's count of the events, BPF maps and programs that collect stacks. */
static const atomic_t *kernel_nr_users __ro_after_init;

static bool has_callchain(const struct perf_event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
}

enum sfu_watch_scope sfu_event_watch_scope(const struct perf_event *event)
{
	if (!has_callchain(event) || event->attr.exclude_callchain_user ||
	    (event->attr.type == PERF_TYPE_SOFTWARE &&
	     event->attr.config == PERF_COUNT_SW_DUMMY))
		return SFU_WATCH_NONE;
	if (event->attach_state & PERF_ATTACH_TASK)
		return SFU_WATCH_TASK;
	return sfu_event_cgroup(event) ? SFU_WATCH_CGROUP : SFU_WATCH_ALL;
}

bool sfu_all_are_watched(void)
{
	/* The last profiler may have gone since the tick. */
	return READ_ONCE(watched.all) &&
	       (READ_ONCE(all_by_order) || !kernel_nr_users ||
		atomic_read(kernel_nr_users));
}

static bool has_cgroup(const struct watch *watch, const void *cgroup)
{
	int i, count = READ_ONCE(watch->nr_cgroups);

	for (i = 0; i < count; i++)
		if (READ_ONCE(watch->cgroups[i]) == cgroup)
			return true;
	return false;
}

static bool is_in_watched_cgroup(struct task_struct *task)
{
	const struct cgroup_subsys_state *cgroup;

	if (!READ_ONCE(watched.nr_cgroups))
		return false;
	for (cgroup = sfu_task_cgroup(task); cgroup;
	     cgroup = sfu_cgroup_parent(cgroup))
		if (has_cgroup(&watched, cgroup))
			return true;
	return false;
}

static bool is_watched_from_afar(struct task_struct *task)
{
	return sfu_all_are_watched() || is_in_watched_cgroup(task);
}

/*
 * Under RCU. perf itself decides which tasks keep an event: it removes them at
 * the exec of a setuid program, for one.
 */
static bool has_event(struct task_struct *task,
		      bool (*test)(const struct perf_event *event))
{
	struct perf_event_context *context;
	struct perf_event *event;
	int i, count = 0;

	for (i = 0; i < SFU_NR_PERF_CONTEXTS; i++) {
		context = sfu_perf_context(task, i);
		if (!context)
			continue;
		list_for_each_entry_rcu(event, &context->event_list,
					event_entry) {
			if (++count > MAX_EVENTS)
				return !test;
			if (sfu_event_watch_scope(event) &&
			    (!test || test(event)))
				return true;
		}
	}
	return false;
}

static bool is_watched(struct task_struct *task,
		       bool (*test)(const struct perf_event *event))
{
	bool result;

	rcu_read_lock();
	result = is_watched_from_afar(task) || has_event(task, test);
	rcu_read_unlock();
	return result;
}

bool sfu_task_is_watched(struct task_struct *task)
{
	return is_watched(task, NULL);
}

static bool is_inherited(const struct perf_event *event)
{
	return event->attr.inherit;
}

bool sfu_child_is_watched(void)
{
	return is_watched(current, is_inherited);
}

/* Under RCU. Process 1 adopts orphans, so it is nobody's ancestor here. */
static bool has_ancestor(bool (*test)(struct task_struct *task,
				      const void *data),
			 const void *data)
{
	struct task_struct *task = current;
	int i;

	for (i = 0; i < MAX_ANCESTORS && task->tgid > 1; i++) {
		if (test(task, data))
			return true;
		task = rcu_dereference(task->real_parent);
	}
	return false;
}

static bool is_owner(struct task_struct *task, const void *owner_signal)
{
	return task->signal == owner_signal;
}

static bool is_opened_by_ancestor(const struct perf_event *event)
{
	const struct task_struct *owner =
		READ_ONCE((event->parent ?: event)->owner);

	return owner && has_ancestor(is_owner, owner->signal);
}

/* Unlike its pid, this is not reused. */
static u64 profiler_key(struct task_struct *task)
{
	return READ_ONCE(task->group_leader)->start_time +
	       ((u64)task->tgid << 42);
}

bool sfu_task_is_profiler(struct task_struct *task)
{
	u64 key = profiler_key(task);
	int i;

	for (i = 0; i < MAX_PROFILERS; i++)
		if (READ_ONCE(profilers[i]) == key)
			return true;
	return false;
}

bool sfu_watch_add_profiler(void)
{
	unsigned int slot;

	if (sfu_task_is_profiler(current))
		return false;
	slot = (unsigned int)atomic_inc_return(&nr_profilers) % MAX_PROFILERS;
	WRITE_ONCE(profilers[slot], profiler_key(current));
	return true;
}

static bool is_profiler(struct task_struct *task, const void *unused)
{
	return sfu_task_is_profiler(task);
}

bool sfu_current_is_profilers_own(void)
{
	bool own;

	rcu_read_lock();
	own = has_event(current, is_opened_by_ancestor) ||
	      (is_watched_from_afar(current) && has_ancestor(is_profiler, NULL));
	rcu_read_unlock();
	return own;
}

void sfu_watch_widen(void)
{
	WRITE_ONCE(widened, true);
}

static void add_event(struct watch *watch, const struct perf_event *event)
{
	enum sfu_watch_scope scope = sfu_event_watch_scope(event);

	if (scope == SFU_WATCH_CGROUP) {
		if (has_cgroup(watch, sfu_event_cgroup(event)))
			return;
		if (watch->nr_cgroups < MAX_CGROUPS) {
			watch->cgroups[watch->nr_cgroups++] =
				sfu_event_cgroup(event);
			return;
		}
	}
	watch->all |= scope >= SFU_WATCH_CGROUP;
}

/*
 * Goes through the perf events that tasks own, and returns how many collect
 * stacks. Clears *@complete if it had to pass a task by.
 */
static int survey_events(struct watch *watch, bool *complete)
{
	struct task_struct *leader, *thread;
	struct perf_event *event;
	int count = 0;

	rcu_read_lock();
	for_each_process_thread(leader, thread) {
		if (list_empty(&thread->perf_event_list))
			continue;
		if (!mutex_trylock(&thread->perf_event_mutex)) {
			*complete = false;
			continue;
		}
		list_for_each_entry(event, &thread->perf_event_list,
				    owner_entry) {
			count += has_callchain(event);
			add_event(watch, event);
		}
		mutex_unlock(&thread->perf_event_mutex);
	}
	rcu_read_unlock();
	return count;
}

/* INT_MAX stands for "some", on a kernel that lists no variables in kallsyms. */
static int count_users(void)
{
	if (kernel_nr_users)
		return atomic_read(kernel_nr_users);
	return sfu_callchain_buffers_exist() ? INT_MAX : 0;
}

/*
 * BPF cannot be found like perf events, so whatever collects stacks and is not a
 * known event watches all. That can only prolong a wide watch and never begin one,
 * since an ordinary user can hide an event from the survey.
 */
static bool update_profilers(void)
{
	bool was_widened = xchg(&widened, false), complete = true;
	int nr_users = count_users();
	struct watch now = {};

	if (!was_widened && nr_users == last_nr_users)
		return false;
	if (nr_users &&
	    (was_widened || by_profilers.all || by_profilers.nr_cgroups) &&
	    survey_events(&now, &complete) < nr_users)
		now.all |= was_widened || by_profilers.all;
	by_profilers = now;
	last_nr_users = complete ? nr_users : -1;
	return true;
}

bool sfu_watch_update(bool all)
{
	bool changed = update_profilers();
	int i;

	if (all != all_by_order)
		WRITE_ONCE(all_by_order, all);
	all |= by_profilers.all;
	if (!changed && all == watched.all)
		return false;
	for (i = 0; i < by_profilers.nr_cgroups; i++)
		WRITE_ONCE(watched.cgroups[i], by_profilers.cgroups[i]);
	WRITE_ONCE(watched.nr_cgroups, by_profilers.nr_cgroups);
	WRITE_ONCE(watched.all, all);
	return true;
}

void __init sfu_watch_init(void)
{
	kernel_nr_users = (void *)sfu_symbol_address("nr_callchain_events");
}
