/* SPDX-License-Identifier: GPL-2.0-only */
/* Kernel functions that are not exported. Each runs where the original may. */
#ifndef _SFU_SYMBOLS_H
#define _SFU_SYMBOLS_H

#include <linux/ftrace.h>
#include <linux/perf_event.h>
#include <linux/static_call.h>
#include <linux/task_work.h>

/* See symbols.c. The calls that every sample makes are inline. */
#define SFU_CALL_OF(name) static_call(sfu_##name##_call)
#define SFU_DECLARE_CALL(name) DECLARE_STATIC_CALL(sfu_##name##_call, name)

/* May sleep. Fails, naming it, if a function that is needed is missing. */
int sfu_symbols_init(void);
unsigned long sfu_symbol_address(const char *name);

void sfu_ftrace_free_filter(struct ftrace_ops *ops);

/*
 * Any context. For the current task. An NMI returns to user mode without running
 * any work, so its handler must also raise an interrupt.
 */
int sfu_task_work_add(struct callback_head *work);
bool sfu_task_work_cancel(struct task_struct *task, struct callback_head *work);

/*
 * Any context. On x86 an interrupt can come while another mm than the current
 * task's is loaded. The answer holds for as long as this context runs.
 */
#ifdef CONFIG_X86_64
bool nmi_uaccess_okay(void); /* the kernel hides this from modules */
SFU_DECLARE_CALL(nmi_uaccess_okay);
#define sfu_user_memory_is_loaded() SFU_CALL_OF(nmi_uaccess_okay)()
#else
#define sfu_user_memory_is_loaded() true
#endif

/* Process context. Does any perf event, BPF map or program collect stacks? */
bool sfu_callchain_buffers_exist(void);

/* The rest may be called only if this is true. */
bool sfu_can_write_samples(void);

#ifdef SFU_HAVE_TASK_CALL_FUNC
#define sfu_task_call_result_t int
#else
#define sfu_task_call_result_t bool
#endif
/* Any context but NMI. Calls @function while the scheduler cannot move @task. */
void sfu_task_call(struct task_struct *task,
		   sfu_task_call_result_t (*function)(struct task_struct *task,
						      void *argument),
		   void *argument);

SFU_DECLARE_CALL(perf_prepare_sample);
SFU_DECLARE_CALL(perf_output_begin);
SFU_DECLARE_CALL(perf_output_sample);
SFU_DECLARE_CALL(perf_output_copy);
SFU_DECLARE_CALL(perf_output_end);
#define sfu_perf_output_begin SFU_CALL_OF(perf_output_begin)
#define sfu_perf_output_sample SFU_CALL_OF(perf_output_sample)
#define sfu_perf_output_copy SFU_CALL_OF(perf_output_copy)
#define sfu_perf_output_end SFU_CALL_OF(perf_output_end)

/* The header got a function of its own in 6.3. */
#ifdef SFU_HAVE_PREPARE_HEADER
SFU_DECLARE_CALL(perf_prepare_header);
#endif

static __always_inline void sfu_perf_prepare(struct perf_event_header *header,
					     struct perf_sample_data *data,
					     struct perf_event *event,
					     struct pt_regs *regs)
{
#ifdef SFU_HAVE_PREPARE_HEADER
	SFU_CALL_OF(perf_prepare_sample)(data, event, regs);
	SFU_CALL_OF(perf_prepare_header)(header, data, event, regs);
#else
	SFU_CALL_OF(perf_prepare_sample)(header, data, event, regs);
#endif
}

#endif /* _SFU_SYMBOLS_H */
