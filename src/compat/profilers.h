/* SPDX-License-Identifier: GPL-2.0-only */
/* What differs between kernels and architectures about finding profilers. */
#ifndef _SFU_PROFILERS_H
#define _SFU_PROFILERS_H

#include <linux/cgroup.h>
#include <linux/perf_event.h>

/*
 * Under RCU, although the kernel does not mark the pointer so. Before 6.2, a task
 * has one context for hardware events and one for software.
 */
#ifdef SFU_HAVE_ONE_PERF_CONTEXT
#define SFU_NR_PERF_CONTEXTS 1
#define sfu_perf_context(task, i) READ_ONCE((task)->perf_event_ctxp)
#else
#define SFU_NR_PERF_CONTEXTS perf_nr_task_contexts
#define sfu_perf_context(task, i) READ_ONCE((task)->perf_event_ctxp[i])
#endif

/* Any context, under RCU. These are NULL if there is no such cgroup. */
#ifdef CONFIG_CGROUP_PERF
static inline const struct cgroup_subsys_state *
sfu_event_cgroup(const struct perf_event *event)
{
	return event->cgrp ? &event->cgrp->css : NULL;
}

static inline const struct cgroup_subsys_state *
sfu_task_cgroup(struct task_struct *task)
{
	return rcu_dereference(task->cgroups)->subsys[perf_event_cgrp_id];
}

#define sfu_cgroup_parent(css) ((css)->parent)
#else
#define sfu_event_cgroup(event) NULL
#define sfu_task_cgroup(task) NULL
#define sfu_cgroup_parent(css) NULL
#endif

/* The function that serves a system call. Its argument is the user's registers. */
#ifdef CONFIG_X86_64
#define SFU_SYSCALL(name) "__x64_sys_" name
#else
#define SFU_SYSCALL(name) "__arm64_sys_" name
#endif

#endif /* _SFU_PROFILERS_H */
