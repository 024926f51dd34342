/* SPDX-License-Identifier: GPL-2.0-only */
/* Kernel functions that are not exported. Each runs where the original may. */
#ifndef _SFU_SYMBOLS_H
#define _SFU_SYMBOLS_H

#include <linux/ftrace.h>
#include <linux/perf_event.h>
#include <linux/task_work.h>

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
bool sfu_user_memory_is_loaded(void);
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
void sfu_perf_prepare(struct perf_event_header *header,
		      struct perf_sample_data *data, struct perf_event *event,
		      struct pt_regs *regs);
int sfu_perf_output_begin(struct perf_output_handle *handle,
			  struct perf_sample_data *data,
			  struct perf_event *event, unsigned int size);
void sfu_perf_output_sample(struct perf_output_handle *handle,
			    struct perf_event_header *header,
			    struct perf_sample_data *data,
			    struct perf_event *event);
void sfu_perf_output_copy(struct perf_output_handle *handle, const void *from,
			  unsigned int size);
void sfu_perf_output_end(struct perf_output_handle *handle);

#endif /* _SFU_SYMBOLS_H */
