/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Which processes the profilers watch. A perf event that is attached to a task
 * watches that task, and the children that inherit it. One that is attached to a
 * cgroup watches the tasks in it. Anything else that collects stacks watches all.
 */
#ifndef _SFU_PROCESS_WATCH_H
#define _SFU_PROCESS_WATCH_H

#include <linux/perf_event.h>

enum sfu_watch_scope {
	SFU_WATCH_NONE,
	SFU_WATCH_TASK,
	SFU_WATCH_CGROUP,
	SFU_WATCH_ALL,
};

/* Any context. */
enum sfu_watch_scope sfu_event_watch_scope(const struct perf_event *event);
bool sfu_all_are_watched(void);
bool sfu_task_is_watched(struct task_struct *task);
/* Will the child of a fork by the current task be watched? */
bool sfu_child_is_watched(void);
/* Is the current task a profiler that watches itself, or started by one that does? */
bool sfu_current_is_profilers_own(void);

/*
 * Any context. Something may have begun to watch more than single tasks. Only a
 * privileged profiler must be able to bring this about.
 */
void sfu_watch_widen(void);

/* The rest may sleep, and are called one at a time. */
void sfu_watch_init(void);
/*
 * To be called once a tick. With @all, all are watched whatever profilers exist.
 * Returns whether any process may have begun or ceased to be watched.
 */
bool sfu_watch_update(bool all);

/* Any context, under RCU. Has its process opened a profiler on a CPU, or in BPF? */
bool sfu_task_is_profiler(struct task_struct *task);
/* Task context. Notes that the current process has. False if that was known. */
bool sfu_watch_add_profiler(void);

#endif /* _SFU_PROCESS_WATCH_H */
